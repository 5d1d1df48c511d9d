"""Public holidays as known variables, which need no rows from the user."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.record import Record
from cvaformer.data.time.calendars import month_numbers
from cvaformer.data.time.clock import DAY, SECOND
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import quoted

REACH = 3  # days, or longer steps, before and after a holiday
OFFSETS = np.arange(-REACH, REACH + 1)
ANY = ""  # stands for a holiday that training never saw
_FADING = np.array([1.0, 0.5, 0.25])
_UNLEARNED = np.array([OFFSETS == 0, [*_FADING[::-1], *[0] * 4], [*[0] * 4, *_FADING]], float)


class Holidays(Record):
    places: tuple[str, ...]  # such as US and DE-BY
    effects: dict[str, tuple[float, ...]] | None = None  # by name, at each of OFFSETS

    @classmethod
    def of(cls, text: str | None, frequency: Frequency) -> Self | None:
        if not text:
            return None
        if not frequency.dated:
            raise InputError("--holidays needs dates, and these rows have none.")
        places = places_in(text)
        _holidays_in(places, 2024)
        return cls(places=places)

    @property
    def variables(self) -> tuple[str, ...]:
        near = ("[before holiday]", "[after holiday]")
        return ("[holiday]", *(near if self.effects is None else ["[holiday effect]"]))

    def values(self, frequency: Frequency, clock: Floats) -> Floats:
        """Map seconds on the local clock to (variable, ...). An unknown time is an ordinary day."""
        names, which, offsets = self.nearest(frequency, clock)
        if self.effects is None:
            by_name = np.tile(_UNLEARNED, (len(names), 1, 1))
        else:
            own = [self.effects.get(name, self.effects[ANY]) for name in names]
            by_name = np.array([[_UNLEARNED[0], each] for each in own])
        found: Floats = by_name[which, :, offsets.clip(-REACH, REACH) + REACH]
        found[np.abs(offsets) > REACH] = 0
        return np.moveaxis(found, -1, 0)

    def nearest(self, frequency: Frequency, clock: Floats) -> tuple[list[str], Ints, Ints]:
        """Holidays by date; and for each time the nearest, and the days or steps since that."""
        dated = ~np.isnan(clock)
        if not dated.any():
            return [ANY], np.zeros(clock.shape, np.int64), np.full(clock.shape, REACH + 1)
        micros = np.where(dated, clock, clock[dated][0]).astype(np.int64) * SECOND
        first, last = month_numbers(np.array([micros.min(), micros.max()])) // 12 + 1970
        found: dict[int, str] = {}
        for year in range(first - 1, min(last, first + 500) + 2):
            found |= _holidays_in(self.places, year)
        days, names = zip(*sorted((found or {-(10**6): ANY}).items()), strict=True)
        cells, own, length = micros // DAY, np.array(days), max(1, round(frequency.length / DAY))
        if frequency.step.unit == "month":
            own, length = month_numbers(own * DAY), frequency.step.size
            cells = month_numbers(micros) - (length - 1) * ("E" in frequency.alias.split("-")[0])
        after = own.searchsorted(cells).clip(max=len(own) - 1)
        before = (after - 1).clip(0)
        until, since = ((cells - own[each] + length - 1) // length for each in (after, before))
        later = np.abs(until) <= np.abs(since)
        offsets = np.where(dated, np.where(later, until, since), REACH + 1)
        return [*names], np.where(later, after, before), offsets


def places_in(text: str | Sequence[str]) -> tuple[str, ...]:
    """From "us, de-by", or a Python caller's list."""
    whole = text if isinstance(text, str) else ",".join(text)
    return tuple(place.strip().upper() for place in whole[:200].split(","))


@lru_cache(maxsize=4096)
def _holidays_in(places: tuple[str, ...], year: int) -> dict[int, str]:
    """By days since 1970."""
    import holidays  # slow to import

    found: dict[int, str] = {}
    for place in places:
        country, _, region = place.partition("-")
        regions = holidays.list_supported_countries().get(country)
        spelt = {each.upper(): each for each in regions or ()}
        if regions is None or (region and region not in spelt):
            hint = f" The regions of {country} are {', '.join(regions)}." if regions else ""
            raise InputError(
                f"--holidays takes a country's code, such as US, or a region's, such as DE-BY. "
                f"There is no {quoted(place)}.{hint}"
            )
        days = holidays.country_holidays(country, spelt.get(region), int(year), language="en_US")
        found |= {int(np.datetime64(day, "D").view(np.int64)): name for day, name in days.items()}
    return found
