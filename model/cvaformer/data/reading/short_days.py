"""Hours or periods that are numbered straight through the day when clocks go forward."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.errors import InputError
from cvaformer.data.reading.dates import Reading
from cvaformer.data.reading.zones import CHANGING_ZONES
from cvaformer.data.time import clock
from cvaformer.data.time.clock import DAY, HOUR
from cvaformer.data.wording import moment


def on_the_clock(reading: Reading, timezone: str | None) -> Reading:
    """On a day numbered 1 to 23, the numbers count hours since midnight, not the clock's hours."""
    local = reading.clock_times
    hours = pd.unique(local[~reading.unread] // HOUR)
    by_day = pd.Series(hours % 24).groupby(hours // 24).agg(["size", "max"])
    days = by_day.index[(by_day["size"] == 23) & (by_day["max"] == 22)].to_numpy(np.int64)
    if not timezone:
        days = days[days < by_day.index.max()]  # the latest day may be unfinished
    if not len(days):
        return reading
    for zone in map(clock.find_zone, [timezone] if timezone else CHANGING_ZONES):
        starts, ends = (clock.from_clock_times(each * DAY, zone) for each in (days, days + 1))
        short = days[clock.instants(ends) - clock.instants(starts) < DAY]
        if not len(short):
            continue
        if not timezone:
            raise InputError(
                f"{moment(clock.from_instants(short * DAY, None)[0])} has 23 hours, as it does "
                f"where clocks go forward. Give the table's zone, such as --timezone {zone}, or "
                "--timezone UTC if that day's last hour is just absent."
            )
        rows = np.isin(local // DAY, short)
        elapsed = local[rows] % DAY
        midnights = clock.instants(clock.from_clock_times(local[rows] - elapsed, zone))
        local = local.copy()
        local[rows] = clock.clock_times(clock.from_instants(midnights + elapsed, zone))
    return replace(reading, clock_times=local)
