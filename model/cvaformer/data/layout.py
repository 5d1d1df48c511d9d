"""What a model reads and forecasts."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from pydantic import Field

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.errors import InputError
from cvaformer.data.holidays import Holidays
from cvaformer.data.record import Record
from cvaformer.data.screening import Screening
from cvaformer.data.time.frequency import Frequency

MAX_ROUNDS = 8  # a forecast is rolled forward to at most this many trained horizons
MAX_VARIABLES = 4_096
MAX_VALUES = 4_000_000  # in a request's body, in the windows that it fills, and in the answer: each
MAX_TOKENS = 32_768  # of one request: what its windows cost, times the rounds of their horizon

Bounds = tuple[float | None, float | None]


class Layout(Record):
    variables: tuple[str, ...]  # in the training table's order
    targets: tuple[str, ...]
    known: tuple[str, ...]  # their future values are given
    # These are among the known variables too, but the user gives no rows for them.
    holidays: Holidays | None = None
    static: dict[str, dict[str, float]] = Field(default_factory=dict)  # as `derived.Static`
    lookback: int
    recent_rows: int | None = None  # if most members read only this many of the look-back
    horizon: int
    min_history: int  # a variable with fewer values gets a naive forecast
    frequency: str
    timezone: str | None
    seasons: tuple[int, ...]  # in steps, shortest first
    calendar: tuple[bool, bool, bool]  # whether the time of day, weekday and month are read
    many_series: bool  # then levels differ by id, and each window is its own error scale
    scaling: dict[str, tuple[float, float]]  # mean and deviation over the training rows
    bounds: dict[str, Bounds]  # of targets, as the user gave them
    seen_bounds: dict[str, Bounds]  # as training saw them. They hold while a history keeps to them
    mean_targets: tuple[str, ...]  # targets forecast by their mean; the others by their median
    screening: Screening | None  # None keeps every value
    detrend: bool = True  # take a plain trend or a new level out before the members see a window
    any_length: bool = False  # no member expects a whole look-back
    robust: bool = True  # off in format 1, whose networks learned from plainer windows

    def changed(self, **fields: Any) -> Self:
        """Unlike `model_copy`, this leaves behind what was cached from the old fields."""
        return self.model_validate(self.model_dump() | fields)

    @cached_property
    def recent(self) -> "Layout":
        """As the members that were fitted to the table see it."""
        if self.recent_rows is None:
            return self
        return self.changed(lookback=self.recent_rows, recent_rows=None)

    @cached_property
    def given(self) -> "Layout":
        """Of the variables that a table or a request holds."""
        derived = {*self.static, *(self.holidays.variables if self.holidays else ())}
        if not derived:
            return self
        both = {"variables": self.variables, "known": self.known}
        kept = {role: [n for n in names if n not in derived] for role, names in both.items()}
        return self.changed(**kept, holidays=None, static={})

    def reading(self, rows: int) -> Self:
        """With a look-back of at least `rows`, for the one member that reads so many."""
        return (
            self.changed(lookback=rows, recent_rows=self.lookback) if rows > self.lookback else self
        )

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The order of variables in every array: targets, past-only variables, known ones.

        Each group is sorted by name, so the order of a table's columns cannot change a result.
        """
        past_only = set(self.variables) - {*self.targets, *self.known}
        return (*sorted(self.targets), *sorted(past_only), *sorted(self.known))

    @cached_property
    def position(self) -> dict[str, int]:
        """Where each variable stands in `columns`."""
        return {name: index for index, name in enumerate(self.columns)}

    @property
    def known_part(self) -> slice:
        """Of `columns`."""
        return slice(len(self.columns) - len(self.known), len(self.columns))

    @cached_property
    def grid(self) -> Frequency:
        return Frequency(self.frequency)

    @cached_property
    def centres(self) -> Floats:
        """(variable,)"""
        return np.array([self.scaling[name][0] for name in self.columns])

    @cached_property
    def scales(self) -> Floats:
        """(variable,), never zero."""
        return np.array([self.scaling[name][1] or 1.0 for name in self.columns])

    @cached_property
    def limits(self) -> Floats:
        """(given and seen, target, lowest and highest), infinite where there is none."""
        names = self.columns[: len(self.targets)]
        both = [
            [b.get(name, (None, None)) for name in names] for b in (self.bounds, self.seen_bounds)
        ]
        limits = np.array(both, float)
        limits[1, ~np.isnan(limits[0])] = np.nan  # the user's word stands alone on its side
        return np.where(np.isnan(limits), [-np.inf, np.inf], limits)

    @cached_property
    def never_zero(self) -> Bools:
        """(target,) whether training saw next to no zeros."""
        zeros = self.screening.real_zeros if self.screening and self.robust else self.targets
        return ~np.isin(self.columns[: len(self.targets)], zeros)

    @cached_property
    def by_mean(self) -> Bools:
        """(target,)"""
        return np.isin(self.columns[: len(self.targets)], self.mean_targets)

    @property
    def season(self) -> int:
        """The period that a seasonal naive forecast repeats; 1 repeats the last value."""
        return self.seasons[0] if self.seasons else 1

    @property
    def point(self) -> str:
        if not self.mean_targets:
            return "median"
        return "mean" if len(self.mean_targets) == len(self.targets) else "mixed"

    def steps_for(self, horizon: int) -> int:
        """How many steps are computed to answer `horizon`: whole rounds of the trained one."""
        longest = MAX_ROUNDS * self.horizon
        if not 1 <= horizon <= longest:
            raise InputError(
                f"horizon must be from 1 to {longest} for this model, which was trained for "
                f"{self.horizon} steps. Train with a longer --horizon to see further."
            )
        return -(-horizon // self.horizon) * self.horizon


def points(targets: Sequence[str], mean_targets: Sequence[str]) -> dict[str, str]:
    """What each target's forecast is."""
    return {name: "mean" if name in mean_targets else "median" for name in targets}


def as_horizon(horizon: Any, name: str = "horizon") -> int:
    """A Python caller's horizon, which may be NumPy's, or a float from dividing two durations."""
    if not (isinstance(horizon, Real) and float(horizon).is_integer()):
        raise InputError(f"{name} must be a whole number of steps, not {horizon!r}.")
    return int(float(horizon))
