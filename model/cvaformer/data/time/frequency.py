"""The length of one step, and moving along the calendar by whole steps."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock
from cvaformer.data.time.calendars import (
    WEEKDAYS,
    Calendar,
    DaysOfMonth,
    FiscalPeriods,
    OpeningHours,
    day_of,
    month_numbers,
)
from cvaformer.data.time.clock import DAY, HOUR, MINUTE, SECOND

Unit = Literal["step", "microsecond", "day", "business day", "month", "calendar"]

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
CLOCK_UNITS = {"h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1_000, "us": 1}

_MONTHS_IN = {"M": 1, "Q": 3, "Y": 12}
_MONTH = "|".join(MONTHS)
_ALIAS = re.compile(
    r"(?P<count>[1-9]\d{0,5}|[1-9]\d{6,10}(?=[mu]?s$))?(?:"
    r"(?P<plain>step|h|min|s|ms|us|D|B)"
    rf"|W(?:-(?:{'|'.join(WEEKDAYS)}))?"
    rf"|(?P<business>B)?(?P<span>[MQY])(?P<edge>[SE])(?:-(?:{_MONTH}))?"
    r"|M-(?P<day>[1-9]|[12]\d|3[01]))"
)
_OPENING = re.compile(rf"(?<=\w)\s+(?=\d+:|(?:{'|'.join(WEEKDAYS)})\b)")
_DAYS_OF_MONTH = re.compile(r"M(?:-(?:[1-9]|[12]\d|3[01])){2,4}")
_SPELLINGS = {
    "step": "step steps int integer",
    "ms": "millisecond milliseconds",
    "us": "us microsecond microseconds",
    "s": "s sec secs second seconds",
    "min": "t min mins minute minutes minutely",
    "h": "h hr hrs hour hours hourly",
    "D": "d day days daily",
    "B": "b business businessday businessdays businessdaily weekday weekdays",
    "W": "w week weeks weekly",
    "MS": "m month months monthly monthstart",
    "ME": "monthend",
    "M-1-15": "sms semimonthly twicemonthly",
    "M-15-31": "sme",
    "QS": "q quarter quarters quarterly",
    "YS": "a y as year years yearly annual annually",
}
_ALIAS_OF = {word: alias for alias, words in _SPELLINGS.items() for word in words.split()}


class Step(NamedTuple):
    """Two frequencies with equal steps differ only in the day that they fall on."""

    unit: Unit
    size: int
    calendar: Calendar | None = None


@dataclass(frozen=True)
class Frequency:
    """A pandas-style alias, "M-15" for the 15th of each month, or "step" for integers. Or else a
    calendar: "h MON-FRI 09:00-17:00", "D SUN-THU", "M-1-15" or "4-4-5W@SUN-01-29".

    Steps of hours or less follow UTC; days and longer keep the local time of day. The weekday or
    month in an alias describes the table that it came from: each series steps from its own times.
    """

    alias: str

    def __post_init__(self) -> None:
        if not (_ALIAS.fullmatch(self.alias) or self.calendar):
            raise InputError(
                f"Unknown frequency {self.alias[:40]!r}. Give --freq as 15min, h, D, "
                "B (business days), W, MS (month start), ME (month end), QS, YS or step; "
                "or a calendar, such as 'D SUN-THU', 'h MON-FRI 09:00-17:00' or M-1-15."
            )

    def __str__(self) -> str:
        return self.alias

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what people type: "1H", "15 minutes", "weekly", "w-tue"."""
        if hours := _OPENING.search(text[:2000].upper()):
            return cls(f"{cls.parse(text[: hours.start()])} {text[hours.end() :].upper().strip()}")
        if "@" in text or _DAYS_OF_MONTH.fullmatch(text.upper()):
            return cls(text.upper())
        compact = re.sub(r"[\s_]", "", text)
        name = compact.lstrip("0123456789")
        count = compact.removesuffix(name)
        if count and name == "m":
            raise InputError(f"--freq {text} is ambiguous. Give {count}min or {count}MS (months).")
        # "ms" with a count is milliseconds, as in pandas; alone it is a lower-case month start.
        if not (count and name == "ms"):
            name = _ALIAS_OF.get(name.lower().replace("-", ""), name.upper())
        alias = name if count == "1" else count + name
        frequency = cls(alias if _ALIAS.fullmatch(alias) or alias in _SPELLINGS else text)
        unit, size, _ = frequency.step
        return cls.lasting(size) if unit == "microsecond" else frequency

    @classmethod
    def lasting(cls, microseconds: int) -> Self:
        """The frequency of a fixed duration, named in the largest unit that divides it."""
        name = next(name for name, size in CLOCK_UNITS.items() if microseconds % size == 0)
        return cls.counting(microseconds // CLOCK_UNITS[name], name)

    @classmethod
    def counting(cls, count: int, name: str) -> Self:
        return cls(name if count == 1 else f"{count}{name}")

    @cached_property
    def _parts(self) -> dict[str, str]:
        match = _ALIAS.fullmatch(self.alias)
        return match.groupdict("") if match else {}

    @cached_property
    def calendar(self) -> Calendar | None:
        """Where steps are not evenly spaced, months aside."""
        plain, _, hours = self.alias.partition(" ")
        if hours and _ALIAS.fullmatch(plain):
            unit, size, _ = Frequency(plain).step
            scale = {"day": DAY, "microsecond": 1}.get(unit)
            return OpeningHours.parse(size * scale, hours) if scale else None
        if _DAYS_OF_MONTH.fullmatch(self.alias):
            return DaysOfMonth(tuple(sorted({*map(int, self.alias.split("-")[1:])})))
        if self._parts.get("plain") == "B":
            return OpeningHours(DAY, tuple(range(5)))
        return FiscalPeriods.parse(self.alias)

    @property
    def all_week(self) -> "Frequency":
        """The same with no closed steps."""
        return Frequency("D" if self.alias == "B" else self.alias.partition(" ")[0])

    @cached_property
    def step(self) -> Step:
        if not self._parts:
            return Step("calendar", 1, self.calendar)
        count, plain = int(self._parts["count"] or 1), self._parts["plain"]
        if plain in CLOCK_UNITS:
            return Step("microsecond", count * CLOCK_UNITS[plain])
        if plain:
            units: dict[str, Unit] = {"step": "step", "D": "day", "B": "business day"}
            return Step(units[plain], count)
        if self._parts["span"] or self._parts["day"]:
            return Step("month", count * _MONTHS_IN[self._parts["span"] or "M"])
        return Step("day", 7 * count)

    def is_called(self, text: str) -> bool:
        """Whether a user's words name it, with or without its opening hours."""
        return self.parse(text).step in (self.step, self.all_week.step)

    @property
    def dated(self) -> bool:
        return self.step.unit != "step"

    @property
    def by_calendar(self) -> bool:
        """Whether steps follow the local clock, so that the time of day stays as it is written."""
        return self.step.unit != "microsecond"

    @property
    def seconds(self) -> int | None:
        """The length of a step of whole seconds that is shorter than a day."""
        unit, size, _ = self.step
        whole = unit == "microsecond" and size < DAY and size % SECOND == 0
        return size // SECOND if whole else None

    @property
    def length(self) -> float:
        """Of the time that one step stands for, in microseconds; about that where steps differ."""
        unit, size, _ = self.step
        if self.calendar and not isinstance(self.calendar, OpeningHours):
            return 365.25 * DAY / max(self.calendar.seasons, default=1)
        day = self.calendar.size if self.calendar else DAY
        return size * {"step": 1, "microsecond": 1, "month": 30.44 * DAY}.get(unit, day)

    @property
    def longest_gap(self) -> float:
        """Between two steps, in microseconds: about their length, or as long as it stays closed."""
        if not isinstance(self.calendar, OpeningHours):
            return self.length
        starts = self.calendar.start(np.arange(len(self.calendar.cells) + 1) * self.step.size)
        return float(np.diff(starts).max())

    @property
    def within_day(self) -> bool:
        """Whether the time of day varies, by whole seconds."""
        return self.all_week.seconds is not None

    @cached_property
    def seasons(self) -> tuple[int, ...]:
        """Natural periods in steps, shortest first."""
        unit, size, _ = self.step
        if self.calendar:
            return tuple(s // size for s in self.calendar.seasons if s > size and s % size == 0)
        periods = {
            "step": (),
            "microsecond": (DAY, 7 * DAY) if size >= SECOND else (),
            "day": (7,) if size < 7 else (364,),
            "month": (12,),
        }[unit]
        return tuple(period // size for period in periods if period > size and period % size == 0)

    def shift(self, times: pd.Index, steps: Ints) -> pd.Index:
        """Move each time by its number of steps. A lone time or step pairs with all the others."""
        unit, size, _ = self.step
        moves = np.asarray(steps, np.int64) * size
        if unit == "step":
            moved_steps: pd.Index = pd.Index(clock.instants(times) + moves)
            return moved_steps
        zone = clock.zone_of(times)
        if unit == "microsecond":
            return clock.from_instants(clock.instants(times) + moves, zone)
        local = clock.clock_times(times)
        if calendar := self.calendar:
            starts = calendar.start(calendar.number(local) + moves)
            return clock.from_clock_times(starts + local % calendar.size, zone)
        days, time_of_day = np.divmod(local, DAY)
        dates = days.view("datetime64[D]")
        if unit == "day":
            moved = dates + moves.view("timedelta64[D]")
        else:
            moved = self._shift_months(dates, moves)
        return clock.from_clock_times(moved.view(np.int64) * DAY + time_of_day, zone)

    def nearest_steps(self, start: pd.Index, times: pd.Index) -> Ints:
        """Steps from `start` (one, or one for each time) to the grid's nearest time or month."""
        unit, size, _ = self.step
        if unit in ("step", "microsecond"):
            distance = clock.instants(times) - clock.instants(start)
        else:
            first, last = clock.clock_times(start), clock.clock_times(times)
            if calendar := self.calendar:
                distance = calendar.nearest(last - first % calendar.size) - calendar.number(first)
            elif unit == "day":
                distance = (last - first + DAY // 2) // DAY
            else:
                distance = month_numbers(last) - month_numbers(first)
        return (distance + size // 2) // size

    def steps_between(self, start: pd.Index | pd.Timestamp | int, times: pd.Index) -> Ints:
        """Whole steps from `start` (one, or one for each time) to each of `times`."""
        origin = start if isinstance(start, pd.Index) else pd.Index([start])
        if any(isinstance(each, pd.DatetimeIndex) != self.dated for each in (origin, times)):
            raise InputError(f"Times must be {'dates' if self.dated else 'integer steps'} here.")
        zone = clock.zone_of(origin)
        if (zone is None) != (clock.zone_of(times) is None):
            raise InputError("Some times have a UTC offset and some have none. Give a timezone.")
        if zone is not None:
            times = clock.from_instants(clock.instants(times), zone)
        steps = self.nearest_steps(origin, times)
        astray = clock.instants(self.shift(origin, steps)) != clock.instants(times)
        off = np.flatnonzero(astray)[:1].tolist()
        if len(off) and self.step.unit == "business day" and times[off[0]].day_of_week > 4:
            raise InputError(f"{times[off[0]]} is on a weekend, but the steps are business days.")
        if len(off):
            raise InputError(
                f"{times[off[0]]} is not on the grid of {self.alias} steps through "
                f"{origin[off[0] if len(origin) > 1 else 0]}. Give one row per step."
            )
        return steps

    def _shift_months(self, dates: np.ndarray, moves: Ints) -> np.ndarray:
        months = dates.astype("datetime64[M]")
        targets = months + moves.view("timedelta64[M]")
        # A date that is not on this frequency's day keeps its own day, or its month's end.
        own_day = (dates - months.astype("datetime64[D]")).view(np.int64) + 1
        own_day = np.where(dates == day_of(months, 31), 31, own_day)
        on_grid = dates == self._usual_day_of(months)
        return np.where(on_grid, self._usual_day_of(targets), day_of(targets, own_day))

    def _usual_day_of(self, months: np.ndarray) -> np.ndarray:
        at_end = self._parts["edge"] == "E"
        dates = day_of(months, int(self._parts["day"] or (31 if at_end else 1)))
        if self._parts["business"]:
            return np.busday_offset(dates, 0, roll="backward" if at_end else "forward")
        return dates
