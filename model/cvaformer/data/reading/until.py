"""Reading a table as it stood at `--until`, when what is known ahead was already known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvaformer.data import clock
from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.frequency import Frequency
from cvaformer.data.reading.rows import Rows


class KnownAhead(NamedTuple):
    """A model's known variables, and the most steps of them that a forecast reads."""

    variables: Sequence[str]
    frequency: Frequency
    steps: int


def with_known_future(rows: Rows, early: Bools, ahead: KnownAhead) -> Rows:
    """The early rows, and the known variables of those that soon follow in the same series."""
    instants = clock.instants(rows.times)
    last = rows.times[early][[int(np.argmax(instants[early]))]]
    reach = clock.instants(ahead.frequency.shift(last, np.array([ahead.steps])))
    begun = np.isin(rows.series, rows.series[early])
    hidden = replace(rows, values=known_only(rows.values, rows.variables, ~early, ahead))
    return hidden.where(early | (begun & (instants <= reach) & hidden.filled))


def known_only(values: Floats, variables: Sequence[str], late: Bools, ahead: KnownAhead) -> Floats:
    """(row, variable) with the other variables' late rows made missing."""
    return np.where(late[:, None] & ~np.isin(variables, ahead.variables), np.nan, values)
