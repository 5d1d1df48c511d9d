"""A rolling backtest of a model beside three baselines."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.time.stamps import format_times
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.origins import WindowSet
from cvaformer.evaluation.planning import DECILES, kept_of
from cvaformer.model.checkpoints.manifest import Score, Scores
from cvaformer.model.members import BASELINES
from cvaformer.model.pipeline import NOT_FINITE, Pipeline, Query
from cvaformer.model.quantiles import HIGH, LOW, at_levels

FORECASTERS = ("model", *BASELINES)


@dataclass(frozen=True)
class Backtest:
    """Sums over the windows. Targets are in `Layout.columns` order."""

    first: str | int  # the first and last times scored
    last: str | int
    windows: int
    counts: Ints  # (target, step) values scored; a missing value never is
    covered: Ints  # (target, step) values inside the model's 80% interval
    # By forecaster: (squared, absolute, signed; target, step) in error scales.
    sums: Mapping[str, Floats]
    sums_in_units: Mapping[str, Floats]  # the same in the user's units
    kept: Floats | None = None  # (window, target, step, planning.KEPT), if it was asked for

    def scores(self) -> Scores:
        count = self.counts.sum()
        means = {name: sums.sum(axis=(1, 2)) / count for name, sums in self.sums.items()}
        return Scores(
            first=self.first,
            last=self.last,
            windows=self.windows,
            forecasters={n: Score(mse=m[0], mae=m[1], bias=m[2]) for n, m in means.items()},
            coverage=self.covered.sum() / count,
        )


def backtest(
    pipeline: Pipeline, source: WindowSet, inputs: WindowCutter | None = None, *, keep: bool = False
) -> Backtest:
    """Forecast from each origin of `source` as a request would, by default from its own rows."""
    layout, cutter = pipeline.layout, source.cutter
    query = Query(
        layout.horizon, outputs=frozenset({"quantiles", *BASELINES.values()}), review=False
    )
    shape = (len(layout.targets), layout.horizon)
    counts, covered = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    sums, in_units = ({name: np.zeros((3, *shape)) for name in FORECASTERS} for _ in range(2))
    kept = []
    for origins, outcome in pipeline.run_over(inputs or cutter, source.origins, query):
        if outcome.faults or not (prediction := outcome.prediction) or prediction.quantiles is None:
            raise InputError(NOT_FINITE)
        baselines = {name: prediction.members[member] for name, member in BASELINES.items()}
        truth = cutter.truth(origins)
        unread = np.isnan(outcome.windows.past[:, : shape[0], -layout.recent.lookback :]).all(
            axis=-1, keepdims=True
        )
        scored = ~np.isnan(truth) & ~unread
        if keep:
            deciles = at_levels(prediction.quantiles, DECILES)
            kept.append(kept_of(np.where(scored, truth, np.nan), prediction.forecast, deciles))
        counts += scored.sum(axis=0)
        low, high = prediction.quantiles[..., LOW], prediction.quantiles[..., HIGH]
        covered += (scored & (low <= truth) & (truth <= high)).sum(axis=0)
        scales = source.scales(origins)
        for name, forecast in {"model": prediction.forecast, **baselines}.items():
            errors = np.where(scored, forecast - truth, 0)
            sums[name] += _sums(errors / scales)
            in_units[name] += _sums(errors)
    if not counts.any():
        raise InputError("No variable has values both before and in the rows to score. Add rows.")
    times = cutter.table.times
    span = [times[source.origins + 1].min(), times[source.origins + layout.horizon].max()]
    first, last = format_times(pd.Index(span))
    return Backtest(
        first,
        last,
        len(source.origins),
        counts,
        covered,
        sums,
        in_units,
        np.concatenate(kept) if keep else None,
    )


def _sums(errors: Floats) -> Floats:
    return np.stack([np.square(errors).sum(0), np.abs(errors).sum(0), errors.sum(0)])
