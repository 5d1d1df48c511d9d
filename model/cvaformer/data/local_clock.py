"""The local clock around a forecast's origin: the calendar, and changes of the clock."""

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout

_SECONDS_A_DAY = 86_400
SLOTS_A_DAY = 144
CALENDAR_SIZES = (SLOTS_A_DAY, 7, 12)  # ten-minute slot, weekday, month


def local_clock(layout: Layout, ends: pd.Index, steps: int) -> Floats:
    """(window, lookback + steps): seconds on the local clock, NaN where unknown or not needed.

    `ends` holds the time of each window's last row.
    """
    if not isinstance(ends, pd.DatetimeIndex):
        return np.full((len(ends), layout.lookback + steps), np.nan)
    which, distinct = ends.factorize()
    clock_can_change = ends.tz is not None and layout.grid.seconds is not None
    offsets = np.arange(
        1 - layout.lookback if clock_can_change or layout.holidays else 0, steps + 1
    )
    times = layout.grid.shift(
        pd.Index(distinct).repeat(len(offsets)), np.tile(offsets, len(distinct))
    )
    seconds = pd.DatetimeIndex(times).tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)
    clock = np.full((len(distinct), layout.lookback + steps), np.nan)
    clock[:, -len(offsets) :] = seconds.reshape(len(distinct), -1)
    return clock.take(which, axis=0)


def calendar(clock: Floats) -> Ints:
    """Map (window, step) to (window, step, 3): CALENDAR_SIZES counted from 1, or 0 if unknown."""
    dated = ~np.isnan(clock)
    days, seconds = np.divmod(np.where(dated, clock, 0).astype(np.int64), _SECONDS_A_DAY)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    weekdays = (days + 3) % 7  # 1970-01-01 was a Thursday
    fields = np.stack([seconds * SLOTS_A_DAY // _SECONDS_A_DAY, weekdays, months], axis=-1)
    return np.where(dated[..., None], fields + 1, 0)


def days_of_month_and_year(clock: Floats) -> tuple[Floats, Floats]:
    """Like `clock`, with NaN where unknown. A date has the same day of the year in a leap year."""
    days = (np.nan_to_num(clock) // _SECONDS_A_DAY).astype(np.int64).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    of_month = np.where(np.isnan(clock), np.nan, (days - months).astype(np.int64))
    return of_month, of_month + 31.0 * (months.astype(np.int64) % 12)


def clock_changes(layout: Layout, clock: Floats) -> Ints | None:
    """(window, step): how many steps the clock has jumped since the origin. None if it never does.

    Habits follow the local clock, so a window is shown to the network as that clock saw it.
    """
    step = layout.grid.seconds
    if step is None:
        return None
    origin = layout.lookback - 1
    elapsed = np.arange(clock.shape[1]) - origin
    jumps = (clock - clock[:, origin, None]) / step - elapsed
    moved = np.abs(jumps) >= 1
    return np.where(moved, jumps, 0).astype(np.int64) if moved.any() else None
