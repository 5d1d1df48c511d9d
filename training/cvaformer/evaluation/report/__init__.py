"""Pictures of forecasts, and the HTML report of a backtest."""
