"""A table once it has been read: one or more regular series of the same variables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.options import TableOptions
from cvaformer.data.time.frequency import Frequency


@dataclass(frozen=True)
class Table:
    """The series lie end to end, each oldest first with one row per step of `frequency`."""

    variables: tuple[str, ...]
    values: Floats  # (row, variable), float64; NaN is missing
    times: pd.Index  # (row,) datetimes, with their zone when it is known, or integer steps
    bounds: Ints  # (series + 1,) series i is rows bounds[i]:bounds[i + 1]
    ids: tuple[str, ...] | None  # None when the table has no id column
    frequency: Frequency
    options: TableOptions = field(default_factory=TableOptions)  # for a checkpoint to remember
    ignored: dict[str, str] = field(default_factory=dict)  # column: why it is not a variable
    notes: tuple[str, ...] = ()  # what the reader decided or mended, for the user to see
    stale: tuple[str, ...] = ()  # ids whose rows stop long before the table's end
    absent_steps: int = 0  # steps that had no row


class KnownAhead(NamedTuple):
    """A model's known variables, and the most steps of them that a forecast reads."""

    variables: Sequence[str]
    frequency: Frequency
    steps: int
