"""Windows in the user's own units, and cutting them from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cvaformer.data.arrays import Floats, Ints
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
        self.table = table
        self.layout = layout
        place = {name: index for index, name in enumerate(table.variables)}
        # (variable, row), so that a window is contiguous
        self.values = table.values.T[[place[name] for name in layout.columns]]

    def series_of(self, origins: Ints) -> Ints:
        return np.searchsorted(self.table.bounds, origins, side="right") - 1

    def cut(self, origins: Ints, steps: int | None = None, subset: Ints | None = None) -> Windows:
        layout = self.layout
        steps, ends = steps or layout.horizon, self.table.times[origins]
        every = np.arange(len(layout.columns))[None]
        known = every[:, layout.known_part]
        return Windows(
            past=self._take(origins, 1 - layout.lookback, 1, every if subset is None else subset),
            future=self._take(origins, 1, steps + 1, known),
            clock=local_clock(layout, ends, steps),
            ends=ends.to_numpy(object),
            subset=subset,
        )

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


def latest_origins(table: Table, targets: Sequence[str]) -> Ints:
    """(series,) the last row with a target value; later rows only carry known variables."""
    columns = [table.variables.index(name) for name in targets]
    return value_spans(table.values[:, columns], table.bounds)[1]
