"""Work that takes many forecasts: whole tables, explanations and anomalies."""
