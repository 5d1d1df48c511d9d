"""Find the zone that written times follow, and place them on its clock through its changes."""

from dataclasses import replace
from datetime import UTC, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock
from cvaformer.data.time.clock import DAY, HOUR
from cvaformer.data.time.dates import Reading
from cvaformer.data.wording import moment

# One well-known zone for each common rule and offset of summer time.
_CHANGING_ZONES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Halifax",
    "America/Santiago",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
)


def fixed_zone(offset: int) -> tzinfo:
    return timezone(timedelta(microseconds=offset)) if offset else UTC


def zone_name(zone: tzinfo | None) -> str | None:
    """A name that `clock.find_zone` reads back, if the zone has one."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = None if zone is None else zone.utcoffset(None)
    return name or (None if offset is None else str(timezone(offset)))


def shown_in(zone: tzinfo, instants: Ints) -> Ints:
    """What the zone's clock showed at those instants."""
    return clock.clock_times(clock.from_instants(instants, zone))


def localize(
    reading: Reading,
    zone: tzinfo | None,
    by_calendar: bool,
    series: Ints | None = None,
    filled: Bools | bool = True,
    notes: list[str] | None = None,
) -> pd.Index:
    """The times on the zone's clock. An hour that it repeats is told apart by the rows' order."""
    local, offsets = reading.clock_times, reading.offsets
    if zone is None or not reading.dated:
        return clock.from_instants(local, None) if reading.dated else pd.Index(local)
    if offsets is not None:
        times = clock.from_instants(local - offsets, zone)
        shown = clock.clock_times(times)
        # Days and months mean the writer's own. Where the zone would move them off the writer's
        # time of day, other than to its own midnight, they stay in the writer's last offset.
        if not (by_calendar and (shown != local).any() and (shown % DAY).any()):
            return times
        zone = fixed_zone(int(offsets[np.argmax(local)]))
    if by_calendar:
        return clock.from_clock_times(local, zone)
    naive = clock.from_instants(local, None)
    skipped, repeated = _clock_changes(local, zone)
    if (skipped & filled).any():
        raise InputError(
            f"{moment(naive[skipped & filled][0])} does not exist in {zone}, whose clocks "
            "skip it. Give the timezone that the times are in, or UTC if they ignore summer time."
        )
    summer = np.ones(len(local), bool)
    if repeated.any():
        series = np.zeros_like(local) if series is None else series
        summer[repeated] = _first_pass(local, series, repeated, notes)
    return naive.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")


def zone_for_offsets(local: Ints, offsets: Ints, notes: list[str]) -> tzinfo:
    """A zone whose clock shows these times with these offsets, or whose midnights they are."""
    candidates = map(clock.find_zone, _CHANGING_ZONES)
    if not offsets.any() and len(pd.unique(local % DAY)) == 2:
        days = np.unique(local)
        for each in candidates:
            if not (shown_in(each, days) % DAY).any():
                notes.append(
                    f"The times are midnights in {each}, written in UTC, so the calendar follows "
                    "that zone. For another, give --timezone."
                )
                return each
    if offsets.min() == offsets.max():
        return fixed_zone(int(offsets[0]))
    changes = np.flatnonzero(np.diff(offsets))[:50]
    telling = np.concatenate([changes, changes + 1])
    instants = local - offsets
    likely = (z for z in candidates if (shown_in(z, instants[telling]) == local[telling]).all())
    zone = next((z for z in likely if (shown_in(z, instants) == local).all()), None)
    notes.append(
        f"The UTC offsets change{'' if zone is None else f' as they do in {zone}'}, so the "
        f"calendar follows {zone or UTC}. For another zone, give --timezone."
    )
    return zone or UTC


def zone_for_local_times(
    local: Ints, series: Ints, filled: Bools, notes: list[str]
) -> tzinfo | None:
    """The zone whose clock changes explain a skipped or repeated hour, if only one does."""
    local, series = local[filled], series[filled]
    if len(local) < 3 or (np.diff(local) == local[1] - local[0]).all():
        return None
    times, counts = np.unique(local, return_counts=True)
    gaps = np.diff(times)
    if not len(gaps) or (step := gaps.min()) > HOUR:
        return None
    holes = times[:-1][gaps == step + HOUR] + step
    if len(holes) > 2 + len(times) // 200:  # then one may fall on a clock change by chance
        holes = holes[:0]
    crowded = np.isin(local, times[counts > 1]) & (local % DAY < 4 * HOUR)
    doubles = local[crowded]
    doubles = doubles[pd.DataFrame({"time": doubles, "id": series[crowded]}).duplicated()]
    if not len(holes) + len(doubles):
        return None

    fitting, twice = [], doubles[:0]
    for zone in map(clock.find_zone, _CHANGING_ZONES):
        explained = doubles[_clock_changes(doubles, zone)[1]]
        telling = len(explained) or _clock_changes(holes, zone)[0].any()
        if telling and not _clock_changes(times, zone)[0].any():
            fitting.append(zone)
            twice = explained if len(explained) else twice
    if len(fitting) > 1 and len(twice):
        raise InputError(
            f"{moment(clock.from_instants(twice, None)[0])} occurs twice, as it does when clocks "
            f"go back. Give the table's zone, such as --timezone {fitting[0]}."
        )
    if len(fitting) != 1:
        return None
    notes.append(
        f"An hour is skipped or repeated where clocks change in {fitting[0]}, so the times are "
        "read in that zone. If that is wrong, give --timezone."
    )
    return fitting[0]


def _clock_changes(local: Ints, zone: tzinfo) -> tuple[Bools, Bools]:
    """Which of the times the zone's clock skips, and which it shows twice."""
    naive = clock.from_instants(local, None)
    odd = np.asarray(naive.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna())
    skipped = odd.copy()
    skipped[odd] = clock.clock_times(clock.from_clock_times(local[odd], zone)) != local[odd]
    return skipped, odd & ~skipped


def _direction(local: Ints, series: Ints) -> int:
    """1 if the series run oldest first, -1 if newest first, 0 if they are shuffled."""
    order = np.argsort(series, kind="stable")
    moves = np.sign(np.diff(local[order]))[np.diff(series[order]) == 0]
    return 0 if 2 * abs(moves.sum()) < np.abs(moves).sum() else -1 if moves.sum() < 0 else 1


def _first_pass(local: Ints, series: Ints, repeated: Bools, notes: list[str] | None) -> Bools:
    """For each time in a repeated hour, whether it is from before the clocks went back."""
    direction = _direction(local, series)
    rows = pd.DataFrame({"id": series[repeated], "time": local[repeated]})[:: direction or 1]
    if not direction:
        if (second := rows.duplicated().to_numpy()).any() and notes is not None:
            notes.append(
                "The rows are in no order, so in the hour that repeats when clocks go back, the "
                "row that comes first is taken as the earlier one."
            )
        return ~second
    # Going forward, the second pass starts where a time fails to top all those before it.
    night = [rows["id"], rows["time"] // DAY]
    times = rows["time"].groupby(night)
    first = rows["time"] > times.cummax().groupby(night).shift(fill_value=np.iinfo(np.int64).min)
    # A series that starts within the hour and goes on without repeating it is in the second pass.
    spans = pd.Series(local).groupby(series).agg(["min", "max"])
    spans = spans.loc[rows["id"]].set_axis(rows.index)
    starts_here = (spans["min"] == times.transform("min")) & (spans["max"] > times.transform("max"))
    return (first & ~(starts_here & first.groupby(night).transform("all"))).to_numpy()[::direction]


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
    for zone in map(clock.find_zone, [timezone] if timezone else _CHANGING_ZONES):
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
        local[rows] = shown_in(zone, midnights + elapsed)
    return replace(reading, clock_times=local)
