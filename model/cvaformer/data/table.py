"""A table once it has been read: one or more regular series of the same variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.text import find_name
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import listed, quoted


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
    # The id columns, and others that never change within an id: each id's text.
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def only(self, series: Ints) -> Self:
        """Those series, in that order."""
        lengths = np.diff(self.bounds)[series]
        bounds = np.append(0, np.cumsum(lengths))
        rows = np.arange(bounds[-1]) + (self.bounds[series] - bounds[:-1]).repeat(lengths)
        ids = self.ids and tuple(self.ids[at] for at in series)
        return replace(
            self,
            values=self.values[rows],
            times=self.times[rows],
            bounds=bounds,
            ids=ids,
            stale=tuple(sorted({*self.stale} & {*(ids or ())})),
            attributes={n: tuple(each[at] for at in series) for n, each in self.attributes.items()},
        )

    def with_ids(self, ids: Sequence[str] | None) -> Self:
        """Only those, if any are given."""
        if not ids:
            return self
        place = {name: at for at, name in enumerate(self.ids or ())}
        wanted = dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids))
        if absent := [name for name in wanted if name not in place]:
            raise InputError(
                f"--ids names {listed(absent, 3)}, but the table has "
                f"{listed([*place]) or 'no ids'}."
            )
        return self.only(np.array([place[name] for name in wanted]))

    def attribute(self, name: str, flag: str) -> str:
        """The name as the table spells it."""
        if found := find_name(name, self.attributes):
            return found
        raise InputError(
            f"{flag} names {quoted(name)}, which is not a column with one value for each id. "
            f"The table has {listed([*self.attributes]) or 'none'}."
        )


class KnownAhead(NamedTuple):
    """A model's known variables, and the most steps of them that a forecast reads."""

    variables: Sequence[str]
    frequency: Frequency
    steps: int
