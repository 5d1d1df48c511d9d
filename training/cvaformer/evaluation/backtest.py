"""A rolling backtest of a model beside three baselines."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.naive import seasonal_naive
from cvaformer.data.prepare import prepare
from cvaformer.data.time.stamps import format_times
from cvaformer.data.windows import Windows
from cvaformer.model.checkpoints.manifest import Score, Scores
from cvaformer.model.predictor import NOT_FINITE, Predictor
from cvaformer.model.quantiles import LEVELS
from cvaformer.training.samples.examples import ExampleSource

FORECASTERS = ("model", "last_value", "seasonal_naive", "ridge")
LOW, HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


@dataclass(frozen=True)
class Backtest:
    """Sums over the windows. Targets are in `Layout.columns` order."""

    first: str | int  # the first and last times scored
    last: str | int
    windows: int
    counts: Ints  # (target, step) values scored; a missing value never is
    covered: Ints  # (target, step) values inside the model's 80% interval
    sums: Mapping[
        str, Floats
    ]  # forecaster: (squared, absolute, signed; target, step) in error scales
    sums_in_units: Mapping[str, Floats]  # the same in the user's units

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


def backtest(predictor: Predictor, source: ExampleSource, ridge: Floats) -> Backtest:
    """Forecast from each origin of `source`, through the same code as a request."""
    layout, cutter = predictor.layout, source.cutter
    shape = (len(layout.targets), layout.horizon)
    counts, covered = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    sums, in_units = ({name: np.zeros((3, *shape)) for name in FORECASTERS} for _ in range(2))
    for origins in source.chunks():
        windows = cutter.cut(origins)
        prediction = predictor.predict_in_halves(windows, quantiles=True)
        assert prediction.quantiles is not None
        forecasts = {"model": prediction.forecast, **baselines(predictor, windows, ridge)}
        truth = cutter.truth(origins)
        scored = ~np.isnan(truth) & ~np.isnan(forecasts["last_value"])
        counts += scored.sum(axis=0)
        low, high = prediction.quantiles[..., LOW], prediction.quantiles[..., HIGH]
        covered += (scored & (low <= truth) & (truth <= high)).sum(axis=0)
        scales = source.error_scales[cutter.series_of(origins)][..., None]
        for name, forecast in forecasts.items():
            errors = np.where(scored, forecast - truth, 0)
            sums[name] += _sums(errors / scales)
            in_units[name] += _sums(errors)
    if not counts.any():
        raise InputError("No variable has values both before and in the rows to score. Add rows.")
    if not np.isfinite(sums["model"]).all():
        raise InputError(NOT_FINITE)
    times = cutter.table.times
    span = [times[source.origins + 1].min(), times[source.origins + layout.horizon].max()]
    first, last = format_times(pd.Index(span))
    return Backtest(first, last, len(source.origins), counts, covered, sums, in_units)


def baselines(predictor: Predictor, windows: Windows, ridge: Floats) -> dict[str, Floats]:
    """Each is (window, target, horizon) in the user's units."""
    layout = predictor.layout
    past = windows.past[:, : len(layout.targets)]
    prepared = prepare(layout, windows)
    return {
        "last_value": seasonal_naive(past, 1, layout.horizon),
        "seasonal_naive": seasonal_naive(past, layout.season, layout.horizon),
        "ridge": prepared.restore(prepared.inputs["past"][:, : len(layout.targets)] @ ridge),
    }


def _sums(errors: Floats) -> Floats:
    return np.stack([np.square(errors).sum(0), np.abs(errors).sum(0), errors.sum(0)])
