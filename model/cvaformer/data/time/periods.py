"""The periods that rows are combined in. Each is known by a number."""

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.time import clock
from cvaformer.data.time.calendars import WEEKDAYS, month_numbers
from cvaformer.data.time.clock import DAY
from cvaformer.data.time.frequency import MONTHS, Frequency


class Periods:
    """Days start at local midnight, weeks on Monday and years in January, unless `frequency` names
    another start. Closed steps are periods too.
    """

    def __init__(self, frequency: Frequency, times: pd.Index) -> None:
        self.frequency, self._zone = frequency.all_week, clock.zone_of(times)
        self._unit, self._size = self.frequency.step[:2]
        named, self._origin = self.frequency.alias.partition("-")[2], 0
        if self._unit == "day":
            self._size *= DAY
            self._origin = ((WEEKDAYS.index(named) if named else 0) - 3) * DAY
        elif self._unit == "month" and named in MONTHS:
            self._origin = MONTHS.index(named) + ("E-" in self.frequency.alias)
        elif self._unit == "microsecond":  # these follow UTC, from a local midnight
            self._origin = int(clock.instants(times[:1])[0] - clock.clock_times(times[:1])[0])
        self._day = int(named) - 1 if self._unit == "month" and named.isdigit() else 0

    def places(self, times: pd.Index) -> Ints:
        """The times on the scale that periods are measured on."""
        return clock.clock_times(times) if self.frequency.by_calendar else clock.instants(times)

    def number(self, places: Ints) -> Ints:
        if calendar := self.frequency.calendar:
            return calendar.number(places)
        if self._unit == "month":
            codes, days = pd.factorize(places // DAY)
            places = month_numbers((days - self._day) * DAY)[codes]
        return (places - self._origin) // self._size

    def start(self, numbers: Ints) -> Ints:
        if calendar := self.frequency.calendar:
            return calendar.start(numbers)
        starts = numbers * self._size + self._origin
        if self._unit != "month":
            return starts
        return (
            starts.view("datetime64[M]").astype("datetime64[D]").view(np.int64) + self._day
        ) * DAY

    def times(self, numbers: Ints) -> pd.Index:
        """A period is dated at its start, or on its last day if the frequency is of ends."""
        at_end = self._unit == "month" and "E" in self.frequency.alias.partition("-")[0]
        places = self.start(numbers + 1) - DAY if at_end else self.start(numbers)
        if not self.frequency.dated:
            return pd.Index(places)
        convert = clock.from_clock_times if self.frequency.by_calendar else clock.from_instants
        return convert(places, self._zone)
