"""Clocks, zones and frequencies, and times as text."""
