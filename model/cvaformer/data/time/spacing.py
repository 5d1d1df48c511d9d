"""Find the frequency that a table's times follow, and each row's step on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock
from cvaformer.data.time.calendars import WEEKDAYS, OpeningHours, month_numbers
from cvaformer.data.time.clock import DAY, HOUR, MINUTE, SECOND
from cvaformer.data.time.find_calendar import uneven_frequency
from cvaformer.data.time.frequency import MONTHS, Frequency
from cvaformer.data.wording import counted, moment

_MONTH = 30.44 * DAY
_ROUND_STEPS = np.array(
    [size * unit for unit in (1_000, SECOND, MINUTE) for size in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [size * 1_000 for size in (50, 100, 200, 250, 500)]
    + [size * HOUR for size in (1, 2, 3, 4, 6, 8, 12)]
)
_NEAR = 0.3  # of a step: how far a time may be moved onto the grid


@dataclass(frozen=True)
class Placement:
    """Rows on a grid. They come sorted by series, then time, and no time repeats in a series."""

    frequency: Frequency
    origins: pd.Index  # (series,) the time of step 0
    steps: Ints  # (row,)
    stray: Bools  # (row,) has no place on the grid
    moved: int  # how many rows were near their step rather than on it
    gaps: Ints  # steps from each placed row to the next one of its series

    @property
    def fill(self) -> float:
        return len(self.gaps) / int(self.gaps.sum()) if len(self.gaps) else 1.0


def _infer_placement(times: pd.Index, series: Ints, sparse: bool) -> Placement:
    """Place rows on the grid that fits best. If `sparse`, most steps may have no row."""
    gaps = _within_series(clock.instants(times), series)
    if not len(gaps):
        if not isinstance(times, pd.DatetimeIndex):
            return _place_exactly(times, series, Frequency("step"))
        raise InputError("One time for each series does not show a frequency. Give --freq.")
    usual = list(_usual_frequencies(times, series, gaps))
    if isinstance(times, pd.DatetimeIndex) and gaps.min() > 6 * DAY:
        usual[:0] = filter(None, [uneven_frequency(clock.clock_times(times))])
    for frequency in usual:
        if not (exact := _place_exactly(times, series, frequency)).stray.any():
            return exact

    finest = _place_exactly(times, series, _finest_frequency(times, series, gaps))
    near = _place_nearby(times, series, usual[0])
    # Rows on a finer grid are sparse rather than mistimed, unless nearly all are on the usual one.
    mistimed = finest.fill < 0.1 or near.moved + near.stray.sum() <= 0.2 * len(times)
    if mistimed and _few_strays(near) and near.fill >= 0.5:
        return near
    if not finest.stray.any() and (finest.fill >= 0.2 or (sparse and finest.frequency.by_calendar)):
        return finest
    if mistimed and _few_strays(near) and near.fill >= 0.2:
        return near
    example = times[near.stray if near.stray.any() else exact.stray][0]
    raise InputError(
        f"The times are not evenly spaced: the usual step is {usual[0]}, but {moment(example)} "
        f"and others fall between steps. Give {_combining(usual[0])} to combine the rows in each "
        "step, or --freq step to take them in order."
    )


def _combining(frequency: Frequency) -> str:
    """The flags for rows at any time. They name the next round step."""
    longer = _ROUND_STEPS[0.75 * frequency.length <= _ROUND_STEPS]
    if frequency.step.unit == "microsecond":
        frequency = Frequency.lasting(int(longer.min())) if len(longer) else Frequency("D")
    return f"--freq {frequency.all_week} --aggregate mean (or sum)"


def place(times: pd.Index, series: Ints, frequency: Frequency | None, *, sparse: bool) -> Placement:
    """Place rows at the step that is given, if any, on the days that they themselves fall on."""
    if frequency is None:
        return _infer_placement(times, series, sparse)
    if isinstance(times, pd.DatetimeIndex) != frequency.dated:
        wanted, found = ("dates", "whole numbers") if frequency.dated else ("steps", "dates")
        raise InputError(
            f"The frequency {frequency} needs {wanted}, but the table's times are {found}. "
            "Check --time and --freq."
        )
    anchored = list(_anchored(frequency, times))
    for each in (frequency, *anchored) if _keeps_its_day(frequency, times) else anchored:
        if not (exact := _place_exactly(times, series, each)).stray.any():
            return exact
    near = _place_nearby(times, series, anchored[0])
    if not _few_strays(near):
        cure = "Check --freq, or give --aggregate sum or mean to combine the rows in each step."
        calendar, first = frequency.calendar, clock.clock_times(times[near.stray][:1])
        if isinstance(calendar, OpeningHours) and not calendar.is_open(first).all():
            cure = f"Remove the rows in closed steps, or train with --freq {frequency.all_week}."
        strays = counted(int(near.stray.sum()), "time")
        raise InputError(
            f"The rows do not follow the frequency {frequency}: {strays}"
            f" such as {moment(times[near.stray][0])} fall between its steps. {cure}"
        )
    return near


def refuse_coarser(gaps: Ints, frequency: Frequency, *, sparse: bool) -> None:
    """Daily rows lie on an hourly grid too, but they are not an hourly history with gaps."""
    if not len(gaps) or gaps.min() == 1:
        return
    enough = len(gaps) >= (8 if sparse else 2 if gaps.min() >= 4 else 3)
    if enough and (gaps.max() <= 1.15 * gaps.min() or np.gcd.reduce(gaps) > 1):
        raise InputError(
            f"The model's frequency is {frequency}, but these rows are at least "
            f"{gaps.min()} such steps apart. Give rows at the model's frequency, or train a model "
            "on this table."
        )


def regularity(times: pd.Index, frequency: Frequency | None) -> float:
    """The share of its grid that one series of distinct, sorted times fills; 0 if it has none."""
    try:
        placement = place(times, np.zeros(len(times), np.int64), frequency, sparse=True)
    except InputError:
        return 0.0
    return placement.fill * (1 - (placement.moved / 2 + int(placement.stray.sum())) / len(times))


def _usual_frequencies(times: pd.Index, series: Ints, gaps: Ints) -> Iterator[Frequency]:
    """Frequencies whose step is the most common gap, the likeliest first."""
    gap, share = _mode(gaps)
    if not isinstance(times, pd.DatetimeIndex):
        yield Frequency.counting(gap, "step")
        return
    if share < 0.5 or gap > 27 * DAY:
        gap = int(np.quantile(gaps, 0.4, method="lower"))
    if gap < 0.9 * DAY:
        nearest = int(_ROUND_STEPS[np.argmin(np.abs(np.log(_ROUND_STEPS / gap)))])
        is_round = abs(gap / nearest - 1) < (0.1 if share < 0.5 else 0.01)
        yield Frequency.lasting(nearest if is_round else gap)
        return
    days = round(gap / DAY)
    months = round(gap / _MONTH)
    four_weekly = days == 28 and share > 0.8 and len(gaps) > 1
    if months and abs(gap - months * _MONTH) < 3 * DAY and not four_weekly:
        yield from _anchored(Frequency.counting(months, "MS"), times)
    if days == 1 and _skips_weekends(times, series):
        yield Frequency("B")
    yield from _anchored(Frequency.counting(days, "D"), times)
    if gap % HOUR == 0:
        yield Frequency.lasting(gap)


def _finest_frequency(times: pd.Index, series: Ints, gaps: Ints) -> Frequency:
    """The longest step that divides every gap."""
    if not isinstance(times, pd.DatetimeIndex):
        return Frequency.counting(int(np.gcd.reduce(gaps)), "step")
    local = clock.clock_times(times)
    if (_within_series(local, series) % DAY).any():
        return Frequency.lasting(int(np.gcd.reduce(gaps)))
    months = _within_series(month_numbers(local), series)
    if months.min() > 0 and np.ptp(_days_of_month(times)) == 0:
        return next(_anchored(Frequency.counting(int(np.gcd.reduce(months)), "MS"), times))
    days = int(np.gcd.reduce(_within_series(local, series))) // DAY
    return next(_anchored(Frequency.counting(days, "D"), times))


def _anchored(frequency: Frequency, times: pd.Index) -> Iterator[Frequency]:
    """Frequencies of the same step, named for the days that the times fall on."""
    unit, size, _ = frequency.step
    if not isinstance(times, pd.DatetimeIndex) or unit not in ("month", "day"):
        yield frequency
    elif unit == "day":
        weekly = f"W-{WEEKDAYS[_mode(np.asarray(times.day_of_week, np.int64))[0]]}"
        yield Frequency.counting(*((size, "D") if size % 7 else (size // 7, weekly)))
    else:
        day, share = _mode(_days_of_month(times))
        own_day, own_share = _mode(np.asarray(times.day, np.int64))
        day = own_day if own_share > share else day
        if 1 < day < 31:
            yield Frequency.counting(size, f"M-{day}")
        if day < 4 or day > 25:
            span, length = ("Y", 12) if size % 12 == 0 else ("Q", 3) if size == 3 else ("M", 1)
            month = _mode((np.asarray(times.month, np.int64) - 1) % length)[0]
            month = month + 9 if span == "Q" and day > 25 else month  # quarters end in December
            name = span + "SE"[day > 25] + ("" if span == "M" else f"-{MONTHS[month]}")
            yield Frequency.counting(size // length, name)
            yield Frequency.counting(size // length, f"B{name}")


def _keeps_its_day(frequency: Frequency, times: pd.Index) -> bool:
    """Whether a few times could be on the frequency's own day: 30 April is on "M-30" and "ME"."""
    business = frequency.alias.lstrip("0123456789").startswith("B")
    return business or ("M-" in frequency.alias and f"-{times[-1].day}" in frequency.alias)


def _days_of_month(times: pd.DatetimeIndex) -> Ints:
    return np.where(times.is_month_end, 31, times.day).astype(np.int64)


def _skips_weekends(times: pd.DatetimeIndex, series: Ints) -> bool:
    days = clock.clock_times(times) // DAY + 3  # since a Monday
    return bool((days % 7 < 5).all() and _within_series(days // 7, series).any())


def _place_exactly(times: pd.Index, series: Ints, frequency: Frequency) -> Placement:
    """Count each series' steps from its own first time."""
    origins = times[np.flatnonzero(np.diff(series, prepend=-1))]
    steps = frequency.nearest_steps(origins[series], times)
    stray = clock.instants(frequency.shift(origins[series], steps)) != clock.instants(times)
    return Placement(frequency, origins, steps, stray, 0, _within_series(steps, series))


def _place_nearby(times: pd.Index, series: Ints, frequency: Frequency) -> Placement:
    """Move each time to the nearest step of the one grid that most of them are on."""
    unit, size, _ = frequency.step
    written = clock.instants(times)
    origin, times = _common_origin(times, frequency)
    steps = frequency.nearest_steps(origin, times)
    on_grid = clock.instants(frequency.shift(origin, steps))
    distance = np.abs(on_grid - clock.instants(times))
    # A month's row may fall on any day of it, unless the others all keep to one.
    any_day = (unit, size) == ("month", 1) and np.mean(distance == 0) < 0.8
    stray = distance > frequency.length * (1 if any_day else _NEAR)
    # Of the rows that share a step, the nearest has it.
    order = np.lexsort((distance, steps, series))
    stray[order[1:][(np.diff(steps[order]) == 0) & (np.diff(series[order]) == 0)]] = True
    moved = int(((on_grid != written) & ~stray).sum())
    origins = origin[np.zeros(series[-1] + 1, np.int64)]
    gaps = _within_series(steps[~stray], series[~stray])
    return Placement(frequency, origins, steps, stray, moved, gaps)


def _common_origin(times: pd.Index, frequency: Frequency) -> tuple[pd.Index, pd.Index]:
    """A time on the grid that most rows follow; and the times, cut to days if hours are noise."""
    unit, size, _ = frequency.step
    if not isinstance(times, pd.DatetimeIndex):
        phases = clock.instants(times) % size
        return times[phases == _mode(phases)[0]][:1], times
    local = clock.clock_times(times)
    period = int(min(frequency.length, DAY)) if frequency.by_calendar else size
    phase, share = _mode(local % period)
    if share < 0.3 or len(times) < 4:
        phase = 0
        if frequency.by_calendar and not frequency.within_day:
            local = local - local % DAY
            times = clock.from_clock_times(local, times.tz)
    usual = (local - phase + period // 2) // period * period + phase
    if unit == "month":
        days = _days_of_month(times)
        usual = usual[days == _mode(days)[0]]
    elif unit == "day":
        usual = usual[usual // DAY % size == _mode(usual // DAY % size)[0]]
    elif calendar := frequency.calendar:
        usual = calendar.start(calendar.number(usual[:1])) + phase
    return clock.from_clock_times(usual[:1], times.tz), times


def _few_strays(placement: Placement) -> bool:
    count = len(placement.stray)
    return int(placement.stray.sum()) <= (max(1, count // 50) if count >= 10 else 0)


def _within_series(values: Ints, series: Ints) -> Ints:
    """The change from each row to the next one of its series."""
    changes: Ints = np.diff(values)[np.diff(series) == 0]
    return changes


def _mode(values: Ints) -> tuple[int, float]:
    """The most common value, the smallest if several tie, and its share."""
    each, counts = np.unique(values, return_counts=True)
    return int(each[np.argmax(counts)]), float(counts.max() / len(values))
