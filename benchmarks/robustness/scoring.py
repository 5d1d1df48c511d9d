"""A model's error and cover on disturbed windows, beside the same windows left clean."""

from dataclasses import replace

import numpy as np

from benchmarks.robustness.disturbances import Disturbance, Target
from cvaformer.data.gaps import seasonal_naive
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.origins import WindowSet
from cvaformer.model import Forecaster
from cvaformer.model.pipeline import Query

WILD = "Set aside"


def disturbed(forecaster: Forecaster, test: WindowSet, disturbance: Disturbance) -> dict | None:
    """Each window's targets take turns to be the one that is disturbed and scored."""
    layout = forecaster.layout
    steps, lookback = disturbance.rounds * layout.horizon, layout.lookback
    cutter = WindowCutter(test.cutter.table, layout.changed(horizon=steps))
    windows, truth = cutter.cut(test.origins), cutter.truth(test.origins)
    each = np.arange(len(windows))
    chosen = each, each % len(layout.targets)
    rows = np.concatenate([windows.past[chosen], truth[chosen]], axis=1)
    zeros = ((cutter.values == 0).mean(axis=1) >= 0.005)[chosen[1]]
    is_amount = ~(cutter.values < 0).any(axis=1) & ["temp" not in n.lower() for n in layout.columns]
    target = Target(
        rows, lookback, test.scales(test.origins)[chosen], zeros, np.random.default_rng(0)
    )
    # A history that ends in a gap of its own would count twice.
    suited = disturbance.suits(target) & ~np.isnan(rows[:, lookback - 1])
    suited &= ~np.isnan(windows.past).all(axis=2).any(axis=1) & ~np.isnan(windows.future).any(
        axis=(1, 2)
    )
    if suited.sum() < 10:
        return None

    def score(factor: float) -> dict:
        past = windows.past.copy()
        past[chosen] = target.past
        query = Query(steps, (0.1, 0.9))
        outcome = forecaster.pipeline.run(replace(windows, past=past), query)
        curves = np.full((*truth.shape, 3), np.nan)
        if outcome.prediction:
            curves[outcome.answered] = query.curves(outcome.prediction)
        forecast, low, high = curves[chosen].transpose(2, 0, 1)
        actual = np.where(suited[:, None], rows[:, lookback:], np.nan)
        naive = seasonal_naive(target.past, layout.season, steps)
        inside = np.where(np.isnan(actual), np.nan, (low <= actual) & (actual <= high))
        notes = [" ".join(outcome.warnings.get(row, ())) for row in np.flatnonzero(suited)]
        floored = is_amount[chosen[1]]
        found = {
            "mae": np.nanmean(np.abs(forecast - actual) / target.scale) / factor,
            "naive_mae": np.nanmean(np.abs(naive - actual) / target.scale) / factor,
            "cover": min(map(np.nanmean, np.split(inside, disturbance.rounds, axis=1))),
            "total": np.nansum(forecast[~np.isnan(actual)]) / (np.nansum(actual) or np.nan),
            "negative": (low[suited & floored & ~(past[chosen] < 0).any(axis=1)] < 0).sum(),
            "refused": np.isnan(forecast[suited]).any(axis=1).sum(),
            "wild": np.mean([WILD in note for note in notes]),
            "warned": np.mean([WILD in note or "Far outside" in note for note in notes]),
        }
        return {name: float(f"{value:.5g}") for name, value in found.items()}

    clean = score(1)
    disturbance.apply(target)
    return score(disturbance.factor) | {"clean_mae": clean["mae"], "windows": int(suited.sum())}


def misses(found: dict, disturbance: Disturbance) -> list[str]:
    """The goals that a result falls short of."""
    met = {
        "error": found["mae"] <= (disturbance.most_error or np.inf) * found["clean_mae"],
        "naive": not disturbance.beats_naive or found["mae"] <= found["naive_mae"],
        "cover": found["cover"] >= disturbance.least_cover,
        "warning": found["wild"] == 1 if disturbance.warns else found["wild"] < 0.02,
        "bound": not found["negative"],
        "answer": not found["refused"],
    }
    return [goal for goal, reached in met.items() if not reached]
