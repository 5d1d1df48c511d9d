"""Times as plain integers: microseconds since 1970, in UTC or on a zone's clock."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", re.IGNORECASE)


@lru_cache(maxsize=256)
def find_zone(name: str) -> tzinfo:
    """The zone for an IANA name in any letter case, or for an offset such as +05:30."""
    if name.upper() in ("UTC", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if known := _zone_names().get(name.lower()):
        return ZoneInfo(known)
    raise InputError(
        f"Unknown timezone {name[:40]!r}. Give an IANA name such as Europe/Berlin, or UTC."
    )


@lru_cache(maxsize=1)
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def zone_of(times: pd.Index) -> tzinfo | None:
    return times.tz if isinstance(times, pd.DatetimeIndex) else None


def instants(times: pd.Index) -> Ints:
    """Microseconds in UTC; times with no zone, and integer steps, stay as they are."""
    if isinstance(times, pd.DatetimeIndex):
        return times.to_numpy("datetime64[us]").view(np.int64)
    return np.asarray(times, np.int64)


def clock_times(times: pd.Index) -> Ints:
    """Microseconds as the local clock shows them."""
    if isinstance(times, pd.DatetimeIndex) and times.tz is not None:
        times = times.tz_localize(None)
    return instants(times)


def from_instants(micros: Ints, zone: tzinfo | None) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(micros.view("datetime64[us]"))
    return times if zone is None else times.tz_localize(UTC).tz_convert(zone)


def from_clock_times(micros: Ints, zone: tzinfo | None) -> pd.DatetimeIndex:
    """A time that the clock shows twice is its first; one that it skips moves forward."""
    times = from_instants(micros, None)
    if zone is None:
        return times
    return times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
