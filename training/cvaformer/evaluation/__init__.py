"""Backtests, scores and reports. Nothing here needs torch."""
