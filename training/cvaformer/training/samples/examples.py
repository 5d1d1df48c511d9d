"""Prepared windows beside what followed them. Only one batch is ever in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.prepare import Prepared, prepare
from cvaformer.data.windows import WindowCutter, Windows
from cvaformer.evaluation.origins import WindowSet, thin
from cvaformer.model.pipeline import batches_of


@dataclass(frozen=True)
class Examples:
    """A network's error in error scales is `forecast * unit - truth`."""

    prepared: Prepared
    actual: Floats  # (window, target, horizon) in the user's units; NaN is never scored
    scales: Floats  # (window, target, 1) the error scales
    truth: Floats  # (window, target, horizon) the same less the window's mean, in error scales
    unit: Floats  # (window, target, 1) the window's deviation
    level: Floats  # (window, target, 1) the window's mean
    by_mean: Bools  # (window, target, 1) whether the forecast is a mean


class ExampleSource(WindowSet):
    def without_past_only(self) -> "ExampleSource":
        """The same windows with only the targets and the known variables."""
        layout = self.cutter.layout
        kept = layout.targets + layout.known
        if len(kept) == len(layout.variables):
            return self
        return replace(self, cutter=WindowCutter(self.cutter.table, layout.changed(variables=kept)))

    def in_order(self, gap: int = 0) -> Iterator[Examples]:
        """With the targets' last `gap` rows missing."""
        layout = self.cutter.layout
        for origins in batches_of(self.origins, layout):
            windows = self.cutter.cut(origins)
            windows.past[:, : len(layout.targets), layout.lookback - gap :] = np.nan
            yield self.examples(origins, windows)

    @property
    def horizons(self) -> float:
        """About how many independent ones its windows hold, as neighbouring windows overlap."""
        horizon, series = self.cutter.layout.horizon, self.cutter.series_of(self.origins)
        apart = np.where(np.diff(series) == 0, np.diff(self.origins), horizon)
        return float(1 + apart.clip(max=horizon).sum() / horizon)

    def few(self, tokens: int) -> Examples:
        """One batch of about that many tokens, spread over the range."""
        origins = thin(self.origins, -(-tokens // len(self.cutter.layout.columns)))
        return self.examples(origins, self.cutter.cut(origins))

    def sampled(self, most: int, gap: int = 0) -> Iterator[Examples]:
        """In order, but with only about `most` of the `actual` values left if there are more."""
        layout, random = self.cutter.layout, np.random.default_rng(0)
        share = most / (len(self.origins) * len(layout.targets) * layout.horizon)
        for examples in self.in_order(gap):
            examples.actual[random.random(examples.actual.shape) >= share] = np.nan
            yield examples

    def draw_subset(self, count: int, most: int | None, random: np.random.Generator) -> Ints | None:
        """(count, variable) columns: `most` targets at random, then every other variable."""
        layout = self.cutter.layout
        targets = len(layout.targets)
        if most is None or most >= targets:
            return None
        drawn = random.random((count, targets)).argpartition(most, axis=1)[:, :most]
        others = np.tile(np.arange(targets, len(layout.columns)), (count, 1))
        return np.concatenate([drawn, others], axis=1)

    def examples(self, origins: Ints, windows: Windows, truth: Floats | None = None) -> Examples:
        """`truth` (window, target, horizon) stands in for what followed in the table."""
        layout = self.cutter.layout
        prepared = prepare(layout, windows)
        targets = prepared.inputs["targets"]
        scales = self.scales(origins, windows.subset)
        actual = self.cutter.truth(origins, windows.subset) if truth is None else truth
        # These would get a naive forecast, not the network's.
        seen = prepared.inputs["observed"][:, : targets.shape[1]].sum(axis=-1)
        actual[seen < layout.min_history] = np.nan
        truth = prepared.deviations(actual) / scales
        level, unit = (
            (part / scales).astype(np.float32) for part in (prepared.level, prepared.unit)
        )
        by_mean = layout.by_mean[targets][..., None]
        return Examples(prepared, actual, scales, truth.astype(np.float32), unit, level, by_mean)
