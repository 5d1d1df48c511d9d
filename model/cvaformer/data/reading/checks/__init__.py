"""What looks like data and is not: totals, sentinels, swapped dates and merged series."""
