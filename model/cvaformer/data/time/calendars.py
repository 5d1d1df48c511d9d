"""Calendars whose steps are unevenly spaced. Each numbers its steps, on the local clock."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np

from cvaformer.data.arrays import Ints
from cvaformer.data.time.clock import DAY, MINUTE

WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
WEEK = 7 * DAY
SINCE_MONDAY = 3 * DAY  # 1970 began on a Thursday

_DAY_NAME = "|".join(WEEKDAYS)
_DAYS = re.compile(rf"({_DAY_NAME})(?:-({_DAY_NAME}))?")
_HOURS = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)-([01]?\d|2[0-4]):([0-5]\d)")
_FISCAL = re.compile(rf"([\d-]{{1,40}})W@(\d{{4}}|{_DAY_NAME})-(\d\d-\d\d)")


class Calendar(ABC):
    size: int  # of the cells that steps start in. A time keeps its place within its cell

    @abstractmethod
    def number(self, clock_times: Ints) -> Ints:
        """Of the last step that starts no later than each time."""

    @abstractmethod
    def start(self, numbers: Ints) -> Ints:
        """The clock times of those steps."""

    @property
    @abstractmethod
    def seasons(self) -> tuple[int, ...]: ...

    def nearest(self, clock_times: Ints) -> Ints:
        numbers = self.number(clock_times)
        return numbers + (2 * clock_times >= self.start(numbers) + self.start(numbers + 1))


@dataclass(frozen=True)
class OpeningHours(Calendar):
    """The same steps are open in every week."""

    size: int
    cells: tuple[int, ...]  # the open ones, counted from Monday's midnight

    @classmethod
    def parse(cls, size: int, text: str) -> Self | None:
        """From "SUN-THU", or "MON-FRI 09:00-12:00 14:00-18:00, SAT 09:00-13:00"."""
        if DAY % size or size % MINUTE:
            return None
        cells: set[int] = set()
        for words in map(str.split, text.split(",")):
            days: list[int] = []
            minutes: list[int] = []
            for word in words:
                if span := _DAYS.fullmatch(word):
                    first, last = WEEKDAYS.index(span[1]), WEEKDAYS.index(span[2] or span[1])
                    days += [(first + day) % 7 for day in range((last - first) % 7 + 1)]
                elif span := _HOURS.fullmatch(word):
                    start, stop = (60 * int(span[at]) + int(span[at + 1]) for at in (1, 3))
                    minutes += range(start, stop if stop > start else stop + 1440)
                else:
                    return None
            times = np.add.outer(1440 * np.array(days or range(7)), minutes or np.arange(1440))
            cells.update(np.unique(times * MINUTE % WEEK // size).tolist())
        return cls(size, tuple(sorted(cells)))

    def __str__(self) -> str:
        hours = [" ".join(self._hours_of(day)) for day in range(7)]
        # Start after a change, so that Sunday to Thursday is one run.
        first = next((day for day in range(7) if hours[day] != hours[day - 1]), 0)
        parts = []
        for text, run in groupby(range(first, first + 7), lambda day: hours[day % 7]):
            days = [WEEKDAYS[day % 7] for day in run]
            span = "-".join(dict.fromkeys([days[0], days[-1]])) if len(days) < 7 else ""
            parts += [f"{span} {text}".replace("00:00-24:00", "").strip()] if text else []
        return ", ".join(parts)

    def _hours_of(self, day: int) -> list[str]:
        is_open = np.isin(day * DAY // self.size + np.arange(DAY // self.size), self.cells)
        edges = np.flatnonzero(np.diff(is_open, prepend=False, append=False)) * self.size // MINUTE
        times = [f"{edge // 60:02}:{edge % 60:02}" for edge in edges]
        return [f"{start}-{stop}" for start, stop in zip(times[::2], times[1::2], strict=True)]

    @cached_property
    def _starts(self) -> Ints:
        return np.asarray(np.array(self.cells) * self.size)

    def number(self, clock_times: Ints) -> Ints:
        weeks, within = np.divmod(clock_times + SINCE_MONDAY, WEEK)
        return np.asarray(weeks * len(self.cells) + self._starts.searchsorted(within, "right") - 1)

    def start(self, numbers: Ints) -> Ints:
        weeks, place = np.divmod(numbers, len(self.cells))
        return np.asarray(weeks * WEEK + self._starts[place] - SINCE_MONDAY)

    def is_open(self, clock_times: Ints) -> np.ndarray:
        return np.isin((clock_times + SINCE_MONDAY) % WEEK // self.size, self.cells)

    @property
    def seasons(self) -> tuple[int, ...]:
        by_day = set(np.bincount(self._starts // DAY).tolist()) - {0}
        return tuple(sorted({len(self.cells), *(by_day if len(by_day) == 1 else ())} - {1}))


@dataclass(frozen=True)
class DaysOfMonth(Calendar):
    """Such as the 1st and the 15th. 31 is the last day."""

    days: tuple[int, ...]
    size = DAY

    def number(self, clock_times: Ints) -> Ints:
        first = month_numbers(clock_times) * len(self.days)
        begun = sum(self.start(first + place) <= clock_times for place in range(len(self.days)))
        return np.asarray(first + begun - 1)

    def start(self, numbers: Ints) -> Ints:
        months, place = np.divmod(numbers, len(self.days))
        dates = day_of(months.view("datetime64[M]"), np.array(self.days)[place])
        return dates.view(np.int64) * DAY

    @property
    def seasons(self) -> tuple[int, ...]:
        return (12 * len(self.days),)


@dataclass(frozen=True)
class FiscalPeriods(Calendar):
    """Periods of whole weeks. In a year of 53 weeks, the last period has the extra one."""

    weeks: tuple[int, ...]  # of each period, repeated through the year
    origin: str  # a year, if all have 52 weeks from `date` in that one; or else a weekday
    date: str  # MM-DD. Each year starts on the first such weekday from this date on
    size = DAY

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """From "4-4-5W@2024-02-04", or "4-5-4W@SUN-01-29"."""
        if not (parts := _FISCAL.fullmatch(text)):
            return None
        try:
            np.datetime64(f"{parts[2] if parts[2].isdigit() else 2001}-{parts[3]}")
            weeks = tuple(map(int, parts[1].split("-")))
        except ValueError:
            return None
        return None if 0 in weeks or 52 % sum(weeks) else cls(weeks, parts[2], parts[3])

    def __str__(self) -> str:
        return f"{'-'.join(map(str, self.weeks))}W@{self.origin}-{self.date}"

    @cached_property
    def _within_year(self) -> Ints:
        return np.cumsum([0, *self.weeks * (52 // sum(self.weeks))])[:-1] * WEEK

    def _year_start(self, years: Ints) -> Ints:
        if self.origin.isdigit():
            origin = int(np.datetime64(f"{self.origin}-{self.date}").view(np.int64)) * DAY
            return origin + years * 52 * WEEK
        month, day = map(int, self.date.split("-"))
        days = day_of((12 * years + month - 1).view("datetime64[M]"), day).view(np.int64)
        return np.asarray((days + (WEEKDAYS.index(self.origin) - 3 - days) % 7) * DAY)

    def number(self, clock_times: Ints) -> Ints:
        length = 52 * WEEK if self.origin.isdigit() else round(365.2425 * DAY)
        years = (clock_times - self._year_start(np.zeros(1, np.int64))) // length + 1
        for _ in range(2):
            years = years - (self._year_start(years) > clock_times)
        place = self._within_year.searchsorted(clock_times - self._year_start(years), "right") - 1
        return np.asarray(years * len(self._within_year) + place)

    def start(self, numbers: Ints) -> Ints:
        years, place = np.divmod(numbers, len(self._within_year))
        return np.asarray(self._year_start(years) + self._within_year[place])

    @property
    def seasons(self) -> tuple[int, ...]:
        return (len(self._within_year),) if len(self._within_year) > 1 else ()


def month_numbers(clock_times: Ints) -> Ints:
    """Months since January 1970."""
    return clock_times.view("datetime64[us]").astype("datetime64[M]").view(np.int64)


def day_of(months: np.ndarray, day: Ints | int) -> np.ndarray:
    """That day of each month, or the last day of a month that is too short."""
    wanted = months.astype("datetime64[D]") + np.asarray(day - 1).astype("timedelta64[D]")
    last = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    dates: np.ndarray = np.minimum(wanted, last)
    return dates
