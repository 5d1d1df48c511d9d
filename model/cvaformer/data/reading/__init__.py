"""Read a user's table into regular series: sources, then columns, checks and the grid."""

from cvaformer.data.reading.reader import read_table

__all__ = ["read_table"]
