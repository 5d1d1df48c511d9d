"""The times in a request and in its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock, spacing, zones
from cvaformer.data.time.clock import SECOND
from cvaformer.data.time.dates import Reading, read_dates
from cvaformer.data.time.find_calendar import with_opening_hours
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import quoted

Stamp = str | int  # an ISO 8601 time, or a step of a table without dates

_EARLIEST, _LATEST = np.array(["1000", "3000"], "datetime64[us]").view(np.int64)
_LONGEST_STAMP = 64
_MOST_CACHED_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Anchor:
    """The time of a history's last row, from which every other time is a number of steps."""

    frequency: Frequency
    end: pd.Timestamp | int  # on the clock that the model follows; naive if no zone is known
    answer_zone: tzinfo | None  # that clock, or the caller's offset where it is another

    def next_times(self, count: int) -> list[str] | list[int]:
        """The answer's timestamps: the `count` steps after the end."""
        return _next_times(self, count).copy()

    def moved(self, steps: int) -> "Anchor":
        """The anchor some steps later, or earlier when the last rows turn out to be empty."""
        if not steps:
            return self
        end = self.times(np.array([steps]))[0]
        return replace(self, end=end if self.frequency.dated else int(end))

    def offsets(self, timestamps: Sequence[Stamp]) -> Ints:
        """Steps from the end to each of a future's times: 1 is the step after the end."""
        read = _offsets if len(timestamps) <= _MOST_CACHED_ROWS else _offsets.__wrapped__
        return read(self, tuple(timestamps)).copy()

    def times(self, steps: Ints) -> pd.Index:
        return self.frequency.shift(pd.Index([self.end]), steps)


@lru_cache(maxsize=4096, typed=True)
def anchor_at(end: Stamp, frequency: Frequency, zone: str | None = None) -> Anchor:
    """The anchor of a request that gives `end`."""
    return _anchor([end], frequency, zone, "end")[0]


def anchor_rows(
    stamps: Sequence[Stamp], frequency: Frequency, zone: str | None = None, *, sparse: bool = False
) -> tuple[Anchor, Ints]:
    """The anchor of a request that dates every row, and each row's steps from it (0 or less).

    `sparse` says that most steps may have no row, as with `--absent zero`.
    """
    read = _anchor_rows if len(stamps) <= _MOST_CACHED_ROWS else _anchor_rows.__wrapped__
    anchor, offsets = read(tuple(stamps), frequency, zone, sparse)
    return anchor, offsets.copy()


def frequency_of(stamps: Sequence[Stamp], zone: str | None) -> Frequency:
    """The step between a request's times, found as a table's would be."""
    return (_frequency_of if len(stamps) <= _MOST_CACHED_ROWS else _frequency_of.__wrapped__)(
        tuple(stamps), zone
    )


@lru_cache(maxsize=32)
def _frequency_of(stamps: tuple[Stamp, ...], zone: str | None) -> Frequency:
    reading = _read(stamps, Frequency("D" if isinstance(stamps[0], str) else "step"), "timestamps")
    # Hours follow UTC, and days follow the local clock.
    by_calendar = bool(np.ptp(reading.clock_times % clock.DAY) == 0)
    local = replace(reading, offsets=None) if by_calendar else reading
    own = clock.find_zone(zone or "UTC") if zone or local.offsets is not None else None
    times = zones.localize(local, None if by_calendar else own, by_calendar).unique().sort_values()
    try:
        found = spacing.place(times, np.zeros(len(times), np.int64), None, sparse=False).frequency
        return with_opening_hours(found, clock.clock_times(times), strict=True)
    except InputError as error:
        raise InputError(f"timestamps: {str(error).replace('--freq', 'freq')}") from None


def format_times(times: pd.Index) -> list[str] | list[int]:
    """ISO 8601 text, with the UTC offset where the zone is known; or integers for steps."""
    if not isinstance(times, pd.DatetimeIndex):
        return times.tolist()
    local = clock.clock_times(times)
    unit: Any = "us" if (local % SECOND).any() else "s"
    texts: Any = np.datetime_as_string(local.view("M8[us]"), unit)
    if times.tz is not None:
        codes, offsets = pd.factorize(local - clock.instants(times))
        names = [str(zones.fixed_zone(int(each)))[3:] or "+00:00" for each in offsets]  # UTC+01:00
        texts = np.strings.add(texts, np.array(names, str)[codes])
    stamps: list[str] = texts.tolist()
    return stamps


@lru_cache(maxsize=32)  # callers tend to send many series with the same times
def _anchor_rows(
    stamps: tuple[Stamp, ...], frequency: Frequency, zone_name: str | None, sparse: bool
) -> tuple[Anchor, Ints]:
    anchor, offsets = _anchor(stamps, frequency, zone_name, "timestamps")
    steps: Ints = np.unique(offsets)
    spacing.refuse_coarser(steps[1:] - steps[:-1], frequency, sparse=sparse)
    return anchor, offsets


@lru_cache(maxsize=32)
def _offsets(anchor: Anchor, stamps: tuple[Stamp, ...]) -> Ints:
    origin, frequency = pd.Index([anchor.end]), anchor.frequency
    reading = _read(stamps, frequency, "future_timestamps")
    times = zones.localize(reading, clock.zone_of(origin), frequency.by_calendar)
    return frequency.steps_between(origin, times)


@lru_cache(maxsize=128)
def _next_times(anchor: Anchor, count: int) -> list[str] | list[int]:
    times = anchor.times(np.arange(1, count + 1))
    if anchor.answer_zone is not None:
        times = clock.from_instants(clock.instants(times), anchor.answer_zone)
    return format_times(times)


def _anchor(
    stamps: Sequence[Stamp], frequency: Frequency, zone_name: str | None, field: str
) -> tuple[Anchor, Ints]:
    reading = _read(stamps, frequency, field)
    zone = answer_zone = clock.find_zone(zone_name) if zone_name and frequency.dated else None
    if reading.offsets is not None:
        instants = reading.clock_times - reading.offsets
        last = int(np.argmax(instants))
        own = zones.fixed_zone(int(reading.offsets[last]))
        if zone is None or zones.shown_in(zone, instants[[last]]) != reading.clock_times[last]:
            zone, answer_zone = zone or own, own
    times = zones.localize(reading, zone, frequency.by_calendar)
    origin = times[[int(times.argmax())]]
    end = origin[0] if frequency.dated else int(origin[0])
    return Anchor(frequency, end, answer_zone), frequency.steps_between(origin, times)


def _read(stamps: Sequence[Stamp], frequency: Frequency, field: str) -> Reading:
    def refuse(stamp: object) -> InputError:
        wanted = "ISO 8601 times, such as 2024-01-31T23:00" if frequency.dated else "integer steps"
        return InputError(f"{field} has {quoted(stamp, 40)}, but this model takes {wanted}.")

    if not stamps:
        raise InputError(f"{field} is empty. Give the time of every row.")
    for stamp in stamps:
        if isinstance(stamp, str):
            usable = frequency.dated and len(stamp) <= _LONGEST_STAMP and stamp.isascii()
        else:
            usable = not frequency.dated and abs(stamp) < 2**53
        if not usable:
            raise refuse(stamp)
    if not frequency.dated:
        return Reading(np.array(stamps, np.int64), dated=False)
    reading, *rivals = read_dates(pa.array(stamps, pa.string()))
    unusable = (reading.clock_times < _EARLIEST) | (reading.clock_times > _LATEST)
    # Whether the day or the month comes first cannot be settled from a few rows.
    if unusable.any() or rivals or reading.date_format:
        raise refuse(stamps[int(np.argmax(unusable))])
    return reading
