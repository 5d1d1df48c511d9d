"""Read a user's table, as it was exported, into regular series."""

from cvaformer.data.reading.reader import read_table

__all__ = ["read_table"]
