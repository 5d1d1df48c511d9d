"""The times in a request and in its answer.

anchor = anchor_at("2024-01-31T23:00+01:00", frequency, timezone, trained_zone)
anchor, offsets = anchor_rows(timestamps, frequency, timezone, trained_zone)
history = anchor.gather(offsets, values, variables, range(1 - lookback, 1))
anchor.next_times(horizon)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.series import Rows, in_order
from cvaformer.data.time import clock, zones
from cvaformer.data.time.clock import SECOND
from cvaformer.data.time.dates import Reading, read_dates
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.spacing import refuse_coarser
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
        end = self._times(np.array([steps]))[0]
        return replace(self, end=end if self.frequency.dated else int(end))

    def offsets(self, timestamps: Sequence[Stamp], field: str = "future_timestamps") -> Ints:
        """Steps from the end to each of the times: 1 is the first step of the forecast."""
        read = _cached_offsets if len(timestamps) <= _MOST_CACHED_ROWS else _offsets
        return read(self, tuple(timestamps), field).copy()

    def gather(
        self, offsets: Ints, values: Floats, variables: Sequence[str], steps: range
    ) -> Floats:
        """Map (row, variable) values at `offsets` to (step, variable), with NaN for absent rows."""
        if (np.diff(offsets) <= 0).any() and len(np.unique(offsets)) < len(offsets):
            series = np.zeros(len(offsets), np.int64)
            rows = Rows(self._times(offsets), series, values, variables, None)
            rows = in_order(rows, "Send each time once, with a timezone if clocks went back.")
            offsets, values = np.unique(offsets), rows.values
        inside = (offsets >= steps.start) & (offsets < steps.stop)
        regular = np.full((len(steps), len(variables)), np.nan)
        regular[offsets[inside] - steps.start] = values[inside]
        return regular

    def _times(self, steps: Ints) -> pd.Index:
        return self.frequency.shift(pd.Index([self.end]), steps)


def anchor_at(
    end: Stamp, frequency: Frequency, timezone: str | None = None, trained_zone: str | None = None
) -> Anchor:
    """The anchor of a request that gives `end`. Its `timezone` wins over the checkpoint's."""
    return _anchor_at(end, frequency, timezone or trained_zone)


def anchor_rows(
    timestamps: Sequence[Stamp],
    frequency: Frequency,
    timezone: str | None = None,
    trained_zone: str | None = None,
    *,
    sparse: bool = False,
) -> tuple[Anchor, Ints]:
    """The anchor of a request that dates every row, and each row's steps from it (0 or less).

    `sparse` says that most steps may have no row, as with `--absent zero`.
    """
    read = _cached_anchor_rows if len(timestamps) <= _MOST_CACHED_ROWS else _anchor_rows
    anchor, offsets = read(tuple(timestamps), frequency, timezone or trained_zone, sparse)
    return anchor, offsets.copy()


def format_times(times: pd.Index) -> list[str] | list[int]:
    """ISO 8601 text, with the UTC offset where the zone is known; or integers for steps."""
    if not isinstance(times, pd.DatetimeIndex):
        steps: list[int] = times.tolist()
        return steps
    local = clock.clock_times(times)
    texts = np.datetime_as_string(
        local.view("datetime64[us]"), "us" if (local % SECOND).any() else "s"
    )
    if times.tz is not None:
        codes, offsets = pd.factorize(local - clock.instants(times))
        texts = np.strings.add(
            texts, np.array([_offset_text(each) for each in offsets], str)[codes]
        )
    stamps: list[str] = texts.tolist()
    return stamps


@lru_cache(maxsize=4096, typed=True)
def _anchor_at(end: Stamp, frequency: Frequency, zone_name: str | None) -> Anchor:
    return _anchor([end], frequency, zone_name, "end")[0]


def _anchor_rows(
    stamps: tuple[Stamp, ...], frequency: Frequency, zone_name: str | None, sparse: bool
) -> tuple[Anchor, Ints]:
    anchor, offsets = _anchor(stamps, frequency, zone_name, "timestamps")
    steps: Ints = np.unique(offsets)
    refuse_coarser(steps[1:] - steps[:-1], frequency, sparse=sparse)
    return anchor, offsets


def _offsets(anchor: Anchor, stamps: tuple[Stamp, ...], field: str) -> Ints:
    origin, frequency = pd.Index([anchor.end]), anchor.frequency
    times = _place(_read(stamps, frequency, field), frequency, clock.zone_of(origin))
    return frequency.steps_between(origin, times)


# Callers tend to send many series with the same times.
_cached_anchor_rows = lru_cache(maxsize=32)(_anchor_rows)
_cached_offsets = lru_cache(maxsize=32)(_offsets)


@lru_cache(maxsize=128)
def _next_times(anchor: Anchor, count: int) -> list[str] | list[int]:
    times = anchor._times(np.arange(1, count + 1))
    if anchor.answer_zone is not None:
        times = clock.from_instants(clock.instants(times), anchor.answer_zone)
    return format_times(times)


def _anchor(
    stamps: Sequence[Stamp], frequency: Frequency, zone_name: str | None, field: str
) -> tuple[Anchor, Ints]:
    reading = _read(stamps, frequency, field)
    zone = answer_zone = clock.find_zone(zone_name) if zone_name and frequency.dated else None
    if reading.offsets is not None:
        last = [int(np.argmax(reading.clock_times - reading.offsets))]
        own = zones.fixed_zone(int(reading.offsets[last][0]))
        if zone is None or not zones.agrees(zone, reading.clock_times[last], reading.offsets[last]):
            zone, answer_zone = zone or own, own
    times = _place(reading, frequency, zone)
    origin = times[[int(np.argmax(clock.instants(times)))]]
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


def _place(reading: Reading, frequency: Frequency, zone: tzinfo | None) -> pd.Index:
    local = reading.clock_times
    if not reading.dated:
        return pd.Index(local)
    if zone is None:
        return clock.from_instants(local, None)
    by_calendar = frequency.step.unit != "microsecond"
    if reading.offsets is not None:
        return zones.place_with_offsets(local, reading.offsets, zone, by_calendar=by_calendar)
    series, filled = np.zeros(len(local), np.int64), np.ones(len(local), bool)
    return zones.place_local_times(local, zone, series, filled, by_calendar=by_calendar)


def _offset_text(offset: int) -> str:
    minutes, seconds = divmod(abs(int(offset)) // SECOND, 60)
    text = f"{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text
