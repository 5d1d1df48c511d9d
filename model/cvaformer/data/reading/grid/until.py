"""Reading a table as it stood at `--until`, when what is known ahead was already known."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.errors import InputError
from cvaformer.data.series import Rows, filled_rows
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time import clock
from cvaformer.data.time.dates import read_dates
from cvaformer.data.wording import moment, quoted

_PERIOD = re.compile(r"[12]\d{3}(-0[1-9]|-1[0-2]|-?[Qq][1-4])?")
_WITH_DAY = re.compile(r"\d{8}|\w+\W+\w+\W+\w+")  # not "March 2024", which reads as its first day


def rows_until(rows: Rows, until: str, date_format: str | None, ahead: KnownAhead | None) -> Rows:
    """The rows up to `until`, and the known variables of those that soon follow in their series."""
    early = up_to(rows.times, until, date_format)
    if not early.any():
        raise InputError(f"--until {until} is before the first row, {moment(rows.times.min())}.")
    if ahead is None:
        return rows.where(early)
    reach = ahead.frequency.shift(pd.Index([rows.times[early].max()]), np.array([ahead.steps]))
    begun = np.isin(rows.series, rows.series[early])
    hidden = replace(rows, values=hide_later(rows, ~early, ahead))
    return hidden.where(early | (begun & (rows.times <= reach[0]) & filled_rows(hidden.values)))


def hide_later(data: Rows | Table, late: Bools, ahead: KnownAhead) -> Floats:
    """(row, variable) with the late rows made missing, but for the known variables."""
    return np.where(late[:, None] & ~np.isin(data.variables, ahead.variables), np.nan, data.values)


def up_to(times: pd.Index, until: str, date_format: str | None) -> Bools:
    """Which times are no later than `until`. A day, month, quarter or year is taken in whole."""
    text = until.strip()
    if not isinstance(times, pd.DatetimeIndex):
        if not text.removeprefix("-").isdecimal():
            raise InputError(f"The table counts steps, so --until {quoted(until)} must be one.")
        return np.asarray(times <= int(text))
    if _PERIOD.fullmatch(text):
        return np.asarray(times.tz_localize(None) <= pd.Period(text).end_time)
    readings = read_dates(pa.array([text]))
    readings = [each for each in readings if each.date_format == date_format] or readings
    limit, offsets = readings[0].clock_times[0], readings[0].offsets
    if len(readings) > 1 or readings[0].unread[0] or not _WITH_DAY.search(text):
        raise InputError(
            f"Cannot read --until {quoted(until)}. Write it as 2024-01-31T23:00, 2024-01-31, "
            "2024-01, 2024Q1 or 2024."
        )
    if offsets is not None and times.tz is not None:
        return np.asarray(clock.instants(times) <= limit - offsets[0])
    whole_day = limit % clock.DAY == 0 and ":" not in text
    return np.asarray(clock.clock_times(times) <= limit + (clock.DAY - 1 if whole_day else 0))
