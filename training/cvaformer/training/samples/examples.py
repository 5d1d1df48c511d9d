"""Prepared windows beside what followed them. Only one batch is ever in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.prepare import prepare
from cvaformer.data.windows import WindowCutter, Windows
from cvaformer.model.predictor import windows_a_run
from cvaformer.training.config.split import thin

FEWEST_HELD_OUT_WINDOWS = 32


@dataclass(frozen=True)
class Examples:
    """A network's error in error scales is `forecast * unit - truth`."""

    inputs: dict[str, NDArray[Any]]
    truth: Floats  # (window, target, horizon) less the window's mean; NaN is never scored
    unit: Floats  # (window, target, 1) the window's deviation
    level: Floats  # (window, target, 1) the window's mean
    by_mean: Bools  # (window, target, 1) whether the forecast is a mean


@dataclass(frozen=True)
class ExampleSource:
    cutter: WindowCutter
    origins: Ints
    error_scales: Floats  # (series, target)

    def thinned(self, tokens: int) -> "ExampleSource":
        most = max(FEWEST_HELD_OUT_WINDOWS, tokens // len(self.cutter.layout.columns))
        return replace(self, origins=thin(self.origins, most))

    def without_past_only(self) -> "ExampleSource":
        """The same windows with only the targets and the known variables."""
        layout = self.cutter.layout
        kept = layout.targets + layout.known
        if len(kept) == len(layout.variables):
            return self
        return replace(self, cutter=WindowCutter(self.cutter.table, layout.changed(variables=kept)))

    def in_order(self) -> Iterator[Examples]:
        for origins in self.chunks():
            yield self.examples(origins, self.cutter.cut(origins))

    def sampled(self, most: int) -> Iterator[Examples]:
        """In order, but with only about `most` of the values scored if there are more."""
        layout, random = self.cutter.layout, np.random.default_rng(0)
        share = most / (len(self.origins) * len(layout.targets) * layout.horizon)
        for examples in self.in_order():
            examples.truth[random.random(examples.truth.shape) >= share] = np.nan
            yield examples

    def chunks(self) -> Iterator[Ints]:
        size = windows_a_run(self.cutter.layout)
        return (self.origins[start : start + size] for start in range(0, len(self.origins), size))

    def draw_subset(self, count: int, most: int | None, random: np.random.Generator) -> Ints | None:
        """(count, variable) columns: `most` targets at random, then every other variable."""
        layout = self.cutter.layout
        targets = len(layout.targets)
        if most is None or most >= targets:
            return None
        drawn = random.random((count, targets)).argpartition(most, axis=1)[:, :most]
        others = np.tile(np.arange(targets, len(layout.columns)), (count, 1))
        return np.concatenate([drawn, others], axis=1)

    def scales(self, origins: Ints, subset: Ints | None) -> Floats:
        """(window, target, 1): the error scales of those windows."""
        series = self.cutter.series_of(origins)[:, None]
        return self.error_scales[series, self.cutter.targets_of(subset), None]

    def examples(self, origins: Ints, windows: Windows, truth: Floats | None = None) -> Examples:
        """`truth` (window, target, horizon) stands in for what followed in the table."""
        layout = self.cutter.layout
        prepared = prepare(layout, windows)
        targets = prepared.inputs["targets"]
        scales = self.scales(origins, windows.subset)
        truth = self.cutter.truth(origins, windows.subset) if truth is None else truth
        truth = prepared.deviations(truth) / scales
        # These would get a naive forecast, not the network's.
        seen = prepared.inputs["observed"][:, : targets.shape[1]].sum(axis=-1)
        truth[seen < layout.min_history] = np.nan
        moments = (prepared.priors[:, : targets.shape[1], :2] / scales).astype(np.float32)
        level, unit = moments[..., :1], moments[..., 1:]
        by_mean = layout.by_mean[targets][..., None]
        return Examples(prepared.inputs, truth.astype(np.float32), unit, level, by_mean)
