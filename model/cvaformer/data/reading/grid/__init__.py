"""From rows to a table of regular series."""
