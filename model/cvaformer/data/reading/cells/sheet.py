"""Named columns, before anything is known about what they mean."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.errors import InputError, TooLargeTableError
from cvaformer.data.options import TableOptions
from cvaformer.data.sources import Limits
from cvaformer.data.text import find_name, tidy
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import listed, quoted

UNNAMED = re.compile(r"column \d+|Unnamed: \d+")
_SAMPLE_RUN = 6  # neighbouring rows, at each of ten places


@dataclass(frozen=True)
class Sheet:
    """Cells are text as it was typed, or numbers and times where the source has types."""

    columns: dict[str, pa.ChunkedArray]
    rows: Ints  # each row's number in the source, for messages
    separator: str | None = None  # of a text file
    notes: list[str] = field(default_factory=list)
    options: TableOptions = field(default_factory=TableOptions)  # the user's flags
    remembered: TableOptions = field(default_factory=TableOptions)  # the training table's
    limits: Limits = field(default_factory=Limits)
    name: str | None = None  # in a workbook of several
    # Where the times ran along the header: the time and id columns, and those that were no values.
    times: tuple[str, ...] = ()
    ids: tuple[str, ...] | None = None
    labels: tuple[str, ...] = ()
    index: str | None = None  # the column that a frame's nameless index became

    @property
    def aggregation(self) -> tuple[str, ...]:
        return self.options.aggregate or self.remembered.aggregate or ()

    @property
    def stepwise(self) -> bool:
        return self.frequency is not None and not self.frequency.dated

    def check_grid(self, steps: int, rows: int, variables: int, frequency: Frequency) -> None:
        if steps - rows > self.limits.steps or steps * variables > self.limits.cells:
            raise TooLargeTableError(
                f"At the frequency {frequency}, {rows:,} rows would spread over {steps:,} steps. "
                f"The limits are {self.limits.steps:,} steps with no row and {self.limits.cells:,} "
                "values. Check the times, or give a longer --freq with --aggregate."
            )

    @property
    def frequency(self) -> Frequency | None:
        """A model's own comes first, since the flag may name it without its opening hours."""
        alias = self.remembered.freq or self.options.freq
        return Frequency.parse(alias) if alias else None

    def where(self, keep: Bools) -> Self:
        if keep.all():
            return self
        mask = pa.array(keep)
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[keep])

    def find(self, name: str) -> str | None:
        return find_name(name, self.columns)

    def find_all(self, names: Iterable[str]) -> tuple[str, ...]:
        """All of the columns, or none if any is not there."""
        found = [self.find(name) for name in names]
        return () if None in found else tuple(filter(None, found))

    def require(self, names: Sequence[str], flag: str) -> tuple[str, ...]:
        if absent := [name for name in names if self.find(name) is None]:
            raise InputError(
                f"{flag} names {quoted(absent[0])}, but the table's columns are "
                f"{listed(list(self.columns), 20)}."
            )
        return self.find_all(names)

    def cell(self, column: str, position: int) -> str:
        """Where a cell is and what it holds, for a message."""
        value = self.columns[column][int(position)].as_py()
        content = "nothing" if value in (None, "") else quoted(value)
        return f"Row {self.rows[position]} has {content} in column {quoted(column)}"


def unique_names(names: Sequence[str], groups: Sequence[str] = ()) -> list[str]:
    """Name the unnamed columns, and tell namesakes apart by their other label or a number."""
    taken: dict[str, None] = {}
    counts = Counter(names)
    for place, name in enumerate(names):
        label = name or f"column {place + 1}"
        if name and groups and groups[place] and counts[name] > 1:
            label = f"{name} ({groups[place]})"
        unique, copy = label, 1
        while unique in taken:
            copy += 1
            unique = f"{label} ({copy})"
        taken[unique] = None
    return list(taken)


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def sample_text(cells: pa.ChunkedArray) -> list[str]:
    """A few of the cells that are not empty, from all along the column."""
    if cells.null_count > len(cells) // 2:
        cells = cells.drop_null()
    # Slices, since taking from a chunked column would first copy all of it.
    starts = range(0, len(cells), max(_SAMPLE_RUN, len(cells) // 10))
    sample = [cell for start in starts for cell in cells.slice(start, _SAMPLE_RUN).to_pylist()]
    return [text for cell in sample if cell is not None and (text := tidy(str(cell)))]


def matches(cells: pa.ChunkedArray | pa.Array, pattern: str) -> Bools:
    found = pc.match_substring_regex(cells, pattern, ignore_case=True)
    return np.asarray(found.fill_null(False), bool)
