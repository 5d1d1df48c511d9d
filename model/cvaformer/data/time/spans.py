"""The times up to, or since, one that a user typed. A day, month, quarter or year is whole."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data.arrays import Bools
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock
from cvaformer.data.time.dates import read_dates
from cvaformer.data.wording import quoted

_PERIOD = re.compile(r"[12]\d{3}(-0[1-9]|-1[0-2]|-?[Qq][1-4])?")
_WITH_DAY = re.compile(r"\d{8}|\w+\W+\w+\W+\w+")  # not "March 2024", which reads as its first day


def up_to(times: pd.Index, until: str, date_format: str | None) -> Bools:
    values, _, last = _span(times, until, date_format, "--until")
    return np.asarray(values <= last)


def since(times: pd.Index, start: str, date_format: str | None) -> Bools:
    values, first, _ = _span(times, start, date_format, "--since")
    return np.asarray(values >= first)


def _span(
    times: pd.Index, typed: str, date_format: str | None, flag: str
) -> tuple[np.ndarray, int, int]:
    """The times as integers, and the first and the last of those that were typed."""
    text = typed.strip()
    if not isinstance(times, pd.DatetimeIndex):
        if not text.removeprefix("-").isdecimal():
            raise InputError(f"The table counts steps, so {flag} {quoted(typed)} must be one.")
        return np.asarray(times), int(text), int(text)
    if _PERIOD.fullmatch(text):
        period = pd.Period(text)
        first, stop = clock.instants(pd.DatetimeIndex([period.start_time, (period + 1).start_time]))
        return clock.clock_times(times), first, stop - 1
    readings = read_dates(pa.array([text]))
    readings = [each for each in readings if each.date_format == date_format] or readings
    limit, offsets = readings[0].clock_times[0], readings[0].offsets
    if len(readings) > 1 or readings[0].unread[0] or not _WITH_DAY.search(text):
        raise InputError(
            f"Cannot read {flag} {quoted(typed)}. Write it as 2024-01-31T23:00, 2024-01-31, "
            "2024-01, 2024Q1 or 2024."
        )
    if offsets is not None and times.tz is not None:
        return clock.instants(times), limit - offsets[0], limit - offsets[0]
    whole_day = limit % clock.DAY == 0 and ":" not in text
    return clock.clock_times(times), limit, limit + (clock.DAY - 1 if whole_day else 0)
