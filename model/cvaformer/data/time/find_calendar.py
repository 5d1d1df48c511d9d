"""Learn a calendar from the times that have rows."""

from itertools import product

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.time.calendars import (
    SINCE_MONDAY,
    WEEK,
    WEEKDAYS,
    Calendar,
    DaysOfMonth,
    FiscalPeriods,
    OpeningHours,
)
from cvaformer.data.time.clock import DAY, MINUTE, from_instants
from cvaformer.data.time.frequency import Frequency

_FISCAL_WEEKS = ((4, 4, 5), (4, 5, 4), (5, 4, 4), (4,), (13,), (52,))
_FEWEST_PERIODS = 7
_CHANCE = 0.003  # that open steps would have stayed empty so often
_RARELY = 0.1  # of its turns: a step that has rows no more often than this is closed
_NEW_WEEKS = 3
_MOST_STRAYS = 0.02  # of the times


def uneven_frequency(clock_times: Ints) -> Frequency | None:
    """Several days of each month, or fiscal periods, if the dates are exactly those."""
    times = np.unique(clock_times // DAY) * DAY
    gaps = np.diff(times)
    if len(times) < _FEWEST_PERIODS or gaps.min() < WEEK or not np.ptp(gaps):
        return None

    def fits(calendar: Calendar) -> bool:
        numbers = calendar.number(times)
        return bool((calendar.start(numbers) == times).all() and np.ptp(numbers) < 1.2 * len(times))

    dates = from_instants(times, None)
    for ends, day in ((dates.is_month_end, 31), (dates.is_month_end & (dates.month == 2), 30)):
        days = sorted({*np.where(ends, day, dates.day).tolist()})
        if 2 <= len(days) <= 3 and np.diff(days).min() >= 7 and fits(DaysOfMonth((*days,))):
            return Frequency("-".join(map(str, ["M", *days])))
    if (gaps % WEEK).any() or gaps.min() < 4 * WEEK:
        return None
    # Years have 52 weeks until the rows show one of 53, which also shows where years end.
    origins = [(f"{date:%Y}", f"{date:%m-%d}") for date in dates[:3]]
    for date in dates[1:][np.isin(gaps // WEEK, (5, 6, 14, 53))][:24]:
        firsts = (f"{date - pd.Timedelta(days=back):%m-%d}" for back in (6, 5))
        origins += [(WEEKDAYS[date.day_of_week], first) for first in firsts if first != "02-29"]
    rivals = (FiscalPeriods(weeks, *origin) for origin, weeks in product(origins, _FISCAL_WEEKS))
    found = next(filter(fits, rivals), None)
    # With a row missing, equal periods are still an even grid.
    even = found and len(found.weeks) == 1 and found.origin.isdigit()
    return Frequency(str(found)) if found and not even else None


def with_opening_hours(frequency: Frequency, clock_times: Ints, *, strict: bool) -> Frequency:
    """The frequency without the steps of the week that have no rows.

    Unless it is `strict`, a few rows in closed steps, as on a special Sunday, do not open them.
    """
    unit, size = frequency.step[:2]
    size = {"day": size * DAY, "business day": size * DAY, "microsecond": size}.get(unit, 0)
    if (frequency.calendar and unit != "business day") or not size or DAY % size or size % MINUTE:
        return frequency
    cells = pd.unique((clock_times + SINCE_MONDAY) // size)
    first, stop, week = cells.min(), cells.max() + 1, WEEK // size
    if len(cells) == stop - first:
        return frequency
    seen = np.bincount(cells % week, minlength=week).reshape(7, -1)  # (weekday, step of the day)
    every = np.arange(week).reshape(7, -1)
    turns = (stop - 1 - every) // week - (first - 1 - every) // week
    is_open = np.ones_like(seen, bool)
    for rarely in (0,) if strict else (_RARELY, 0):
        is_open = _open_cells(seen, turns, rarely)
        if seen[~is_open].sum() <= _MOST_STRAYS * len(cells):
            break
    # A step that has had rows in each of the latest weeks has been opened.
    lately = np.bincount(cells[cells >= stop - _NEW_WEEKS * week] % week, minlength=week)
    is_open |= lately.reshape(7, -1) == _NEW_WEEKS
    if is_open.all() or is_open.sum() < 2:
        return frequency
    calendar = OpeningHours(size, tuple(np.flatnonzero(is_open).tolist()))
    alias = f"{'D' if size == DAY else frequency} {calendar}"
    return Frequency("B" if alias == "D MON-FRI" else alias)


def _open_cells(seen: Ints, turns: Ints, rarely: float) -> np.ndarray:
    """(weekday, step of the day). A time of day, a weekday or one step of the week may be closed.

    The first two show sooner, since they have more turns.
    """
    often = seen > rarely * turns
    is_open = np.ones_like(often)
    for axis in (0, 1, ()):
        rows, chances = ((each * is_open).sum(axis, keepdims=True) for each in (seen, turns))
        quiet = rows <= rarely * chances
        # The steps that have rows say how likely it is that an open one stays empty.
        busy = is_open & ~quiet
        usual = float(seen[busy].sum()) / max(float(turns[busy].sum()), 1)
        usual = min(usual, np.quantile(seen[often] / turns[often], 0.25)) if often.any() else 0
        empty = 1 - min(usual, 1 - 1 / (2 + seen.sum()))
        repeats = turns.min(axis, keepdims=True) if axis == 1 else chances
        is_open &= ~(quiet & (repeats >= 2 + (axis != 1)) & (empty**repeats < _CHANCE / quiet.size))
    return is_open
