"""What a table may be given as, and how large it may be."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pandas as pd

from cvaformer.data.errors import TooLargeTableError


class Limits(NamedTuple):
    """Each is checked before the memory is spent."""

    unpacked_bytes: int = 4 * 2**30
    cells: int = 400_000_000  # of a file, and of the grid that its rows are laid on
    steps: int = 50_000_000  # with no row

    def check_cells(self, cells: float, what: str = "The table has") -> None:
        if cells > self.cells:
            raise TooLargeTableError(
                f"{what} {cells:,.0f} cells, and the limit is {self.cells:,}. Split it."
            )


class Upload(NamedTuple):
    """The bytes of a file."""

    data: bytes
    limits: Limits = Limits()


class ArrowStream(Protocol):
    """A frame of polars, pyarrow or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | Path | pd.DataFrame | ArrowStream | Upload
