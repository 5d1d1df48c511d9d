"""Windows in the user's own units, and cutting them from a table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.derived import unknown_attribute, with_derived
from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import local_clock
from cvaformer.data.series import value_spans
from cvaformer.data.table import Table


@dataclass(frozen=True)
class Windows:
    """Float64, with variables in `Layout.columns` order. NaN is a gap, or padding on the left."""

    past: Floats  # (window, variable, lookback)
    future: Floats  # (window, known, step); the steps are `Layout.steps_for` the horizon
    clock: Floats  # (window, lookback + step), from `local_clock`
    ends: NDArray[Any]  # (window,) the time or step of each one's last row; None if undated
    subset: Ints | None = None  # (window, variable) columns, when training draws some targets only

    def __len__(self) -> int:
        return len(self.past)

    def __getitem__(self, rows: slice | Ints) -> Self:
        subset = None if self.subset is None else self.subset[rows]
        return type(self)(
            self.past[rows], self.future[rows], self.clock[rows], self.ends[rows], subset
        )

    def rows_at_last(self, layout: Layout) -> int:
        """How long the longest history is in the last round. An attribute has no time."""
        timed = [name not in layout.static for name in layout.columns]
        held = ~np.isnan(self.past).all(axis=0)[timed].all(axis=0)
        return len(held) - int(held.argmax()) + int(self.future.shape[-1]) - layout.horizon

    def latest(self, rows: int) -> Self:
        """With a shorter look-back."""
        cut = self.past.shape[-1] - rows
        return replace(self, past=self.past[..., cut:], clock=self.clock[:, cut:]) if cut else self

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch from whole windows with the same number of steps."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.past for part in parts]),
            np.concatenate([part.future for part in parts]),
            np.concatenate([part.clock for part in parts]),
            np.concatenate([part.ends for part in parts]),
        )


class WindowCutter:
    """Cuts windows on demand. An origin is the table row of a window's last past value."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table = table = with_derived(table, layout.holidays, layout.static)
        self.layout = layout
        place = {name: index for index, name in enumerate(table.variables)}
        # (variable, row), so that a window is contiguous
        self.values = table.values.T[[place[name] for name in layout.columns]]
        for column in (layout.position[name] for name in layout.static):
            np.nan_to_num(self.values[column], copy=False, nan=layout.centres[column])

    def warnings(self) -> dict[int, list[str]]:
        """By series, what its windows cannot show."""
        found = defaultdict(list)
        for name in self.layout.static:
            values = self.table.values[self.table.bounds[:-1], self.table.variables.index(name)]
            for series in np.flatnonzero(np.isnan(values)).tolist():
                found[series].append(unknown_attribute(name))
        return found

    def series_of(self, origins: Ints) -> Ints:
        return np.searchsorted(self.table.bounds, origins, side="right") - 1

    def rows_up_to(self, origins: Ints) -> Ints:
        """How many rows of its own series each window holds."""
        rows = origins + 1 - self.table.bounds[self.series_of(origins)]
        return np.minimum(rows, self.layout.lookback)

    def cut(self, origins: Ints, steps: int | None = None, subset: Ints | None = None) -> Windows:
        layout = self.layout
        steps, ends = steps or layout.horizon, self.table.times[origins]
        every = np.arange(len(layout.columns))[None]
        known = every[:, layout.known_part]
        windows = Windows(
            past=self._take(origins, 1 - layout.lookback, 1, every if subset is None else subset),
            future=self._take(origins, 1, steps + 1, known),
            clock=local_clock(layout, ends, steps),
            ends=ends.to_numpy(object),
            subset=subset,
        )
        if layout.given is not layout:
            static = {name: self.values[layout.position[name], origins] for name in layout.static}
            first, clock = layout.known_part.start, windows.clock[:, layout.lookback :]
            for column, values in derived_columns(layout, clock, static).items():
                windows.future[:, column - first] = values
        return windows

    def truth(self, origins: Ints, subset: Ints | None = None) -> Floats:
        """(window, target, horizon): what followed each origin, NaN where nobody knows."""
        return self._take(origins, 1, self.layout.horizon + 1, self.targets_of(subset))

    def targets_of(self, subset: Ints | None) -> Ints:
        """(window or 1, target) the columns of the targets."""
        targets = len(self.layout.targets)
        others = len(self.layout.columns) - targets
        return np.arange(targets)[None] if subset is None else subset[:, : -others or None]

    def _take(self, origins: Ints, first: int, stop: int, columns: Ints) -> Floats:
        """(window, column, stop - first), NaN outside each origin's own series."""
        series = self.series_of(origins)
        rows = origins[:, None] + np.arange(first, stop)
        bounds = self.table.bounds
        outside = (rows < bounds[series, None]) | (rows >= bounds[series + 1, None])
        flat = columns[:, :, None] * self.values.shape[1] + rows[:, None, :]
        taken: Floats = self.values.take(flat, mode="clip")
        np.copyto(taken, np.nan, where=outside[:, None, :])
        return taken


def derived_columns(
    layout: Layout, clock: Floats, static: Mapping[str, Floats]
) -> dict[int, Floats]:
    """By column, (window, step or 1) at the times of `clock`. Each of `static` is (window,)."""
    found = {layout.position[name]: values[:, None] for name, values in static.items()}
    if holidays := layout.holidays:
        columns = (layout.position[name] for name in holidays.variables)
        found |= dict(zip(columns, holidays.values(layout.grid, clock), strict=True))
    return found


def latest_origins(table: Table, targets: Sequence[str]) -> Ints:
    """(series,) the last row with a target value; later rows only carry known variables."""
    columns = [table.variables.index(name) for name in targets]
    return value_spans(table.values[:, columns], table.bounds)[1]
