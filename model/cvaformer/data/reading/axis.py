"""Settle the clock that a table follows, and put its rows' times on it."""

from datetime import UTC, tzinfo

import pandas as pd

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import zones
from cvaformer.data.reading.dates import Reading
from cvaformer.data.time import clock
from cvaformer.data.time.clock import DAY
from cvaformer.data.time.frequency import Frequency


def time_axis(
    reading: Reading,
    series: Ints,
    filled: Bools,
    options: TableOptions,
    remembered: TableOptions,
    notes: list[str],
) -> pd.Index:
    local, offsets = reading.clock_times, reading.offsets
    if not reading.dated:
        return pd.Index(local)
    # A frame's own named zone says more than the training table's, and less than a flag.
    own = reading.zone if reading.zone and reading.zone.utcoffset(None) is None else None
    past = clock.find_zone(remembered.timezone) if remembered.timezone else None
    zone = clock.find_zone(options.timezone) if options.timezone else own or past
    by_calendar = _by_calendar(local, options.freq or remembered.freq)

    if offsets is not None:
        zone = zone or _guess_from_offsets(local, offsets, notes)
        return zones.place_with_offsets(local, offsets, zone, by_calendar=by_calendar)
    if zone is None and not by_calendar:
        zone = zones.zone_for_local_times(local, series, filled)
        if zone is not None:
            notes.append(
                f"An hour is skipped or repeated where clocks change in {zone}, so the times are "
                "read in that zone. If that is wrong, give --timezone."
            )
    if zone is None:
        return clock.from_instants(local, None)
    if not by_calendar and zones.is_unordered_in_a_repeated_hour(local, zone, series):
        notes.append(
            "The rows are in no order, so in the hour that repeats when clocks go back, the row "
            "that comes first is taken as the earlier one."
        )
    return zones.place_local_times(local, zone, series, filled, by_calendar=by_calendar)


def _by_calendar(local: Ints, alias: str | None) -> bool:
    """Whether steps are days or longer, so that the time of day stays as it is written."""
    if alias:
        return Frequency.parse(alias).step.unit != "microsecond"
    times_of_day = local % DAY
    return bool((times_of_day == times_of_day[0]).all())


def _guess_from_offsets(local: Ints, offsets: Ints, notes: list[str]) -> tzinfo:
    if not offsets.any() and (zone := zones.zone_for_midnights(local)):
        notes.append(
            f"The times are midnights in {zone}, written in UTC, so the calendar follows that "
            "zone. For another, give --timezone."
        )
        return zone
    zone = zones.zone_for_offsets(local, offsets)
    if offsets.min() != offsets.max():
        notes.append(
            f"The UTC offsets change{'' if zone is None else f' as they do in {zone}'}, so the "
            f"calendar follows {zone or UTC}. For another zone, give --timezone."
        )
    return zone or UTC
