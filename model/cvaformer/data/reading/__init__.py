"""Read a user's table into regular series: sources, then columns, checks and the grid."""

from cvaformer.data.reading.reader import read_table
from cvaformer.data.reading.sources.files import as_bytes

__all__ = ["as_bytes", "read_table"]
