"""Reading a table as it stood at `--until`, when what is known ahead was already known."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data import clock
from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.clock import DAY
from cvaformer.data.errors import InputError
from cvaformer.data.frequency import Frequency
from cvaformer.data.reading.dates import read_dates
from cvaformer.data.reading.rows import Rows
from cvaformer.data.table import Table
from cvaformer.data.wording import moment, quoted


class KnownAhead(NamedTuple):
    """A model's known variables, and the most steps of them that a forecast reads."""

    variables: Sequence[str]
    frequency: Frequency
    steps: int


def rows_until(rows: Rows, until: str, date_format: str | None, ahead: KnownAhead | None) -> Rows:
    """The rows up to `until`, and the known variables of those that soon follow in their series."""
    early = _up_to(rows.times, until, date_format)
    if not early.any():
        raise InputError(f"--until {until} is before the first row, {moment(rows.times.min())}.")
    if ahead is None:
        return rows.where(early)
    instants = clock.instants(rows.times)
    last = rows.times[early][[int(np.argmax(instants[early]))]]
    reach = clock.instants(ahead.frequency.shift(last, np.array([ahead.steps])))
    begun = np.isin(rows.series, rows.series[early])
    hidden = replace(rows, values=_known_only(rows.values, rows.variables, ~early, ahead))
    return hidden.where(early | (begun & (instants <= reach) & hidden.filled))


def without_later_zeros(
    table: Table, until: str, date_format: str | None, ahead: KnownAhead
) -> Table:
    """A step after `until` that has no row must not count as a target of zero."""
    late = ~_up_to(table.times, until, date_format)
    return replace(table, values=_known_only(table.values, table.variables, late, ahead))


def _known_only(values: Floats, variables: Sequence[str], late: Bools, ahead: KnownAhead) -> Floats:
    """(row, variable) with the other variables' late rows made missing."""
    return np.where(late[:, None] & ~np.isin(variables, ahead.variables), np.nan, values)


def _up_to(times: pd.Index, until: str, date_format: str | None) -> Bools:
    """Which times are no later than `until`. A day, month, quarter or year is taken in whole."""
    text = until.strip()
    if not isinstance(times, pd.DatetimeIndex):
        if not text.removeprefix("-").isdecimal():
            raise InputError(f"The table counts steps, so --until {quoted(until)} must be one.")
        return np.asarray(times <= int(text))
    readings = read_dates(pa.array([text]))
    readings = [each for each in readings if each.date_format == date_format] or readings
    if len(readings) > 1 or readings[0].unread[0]:
        raise InputError(
            f"Cannot read --until {quoted(until)}. Write it as 2024-01-31 or 2024-01-31T23:00."
        )
    limit, offsets = readings[0].clock_times[0], readings[0].offsets
    if offsets is not None and times.tz is not None:
        return np.asarray(clock.instants(times) <= limit - offsets[0])
    if re.fullmatch(r"\d{4}(-\d\d|-?[Qq]\d)?", text):
        return np.asarray(times.tz_localize(None) <= pd.Period(text).end_time)
    whole_day = limit % DAY == 0 and ":" not in text
    return np.asarray(clock.clock_times(times) <= limit + (DAY - 1 if whole_day else 0))
