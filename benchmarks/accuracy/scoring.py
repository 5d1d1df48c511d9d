"""Training the default model on one table, and scoring it beside the others."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.accuracy import fev
from benchmarks.accuracy.tables import DECILES, EVERY_TASK
from cvaformer.data.any_table import read_any_table, untrained_layout
from cvaformer.data.layout import Layout
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.evaluation.origins import WindowSet
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.engine import usable_cores
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.pipeline import Pipeline, Query
from cvaformer.training import train
from cvaformer.training.combine.combination import Combiner
from cvaformer.training.combine.remembering import Remembering

LEFT_OUT = ("steps", "trees", "cvaformer", "smoothing")


def errors(test: WindowSet, point: np.ndarray, deciles: np.ndarray | None = None) -> dict:
    """The MSE of `point`, (window, target, step), and the MAE of the median if there is one."""
    truth, scales = test.cutter.truth(test.origins), test.scales(test.origins)
    median = point if deciles is None else deciles[..., DECILES.index(0.5)]
    found = {
        "mse": np.nanmean(np.square((point - truth) / scales)),
        "mae": np.nanmean(np.abs((median - truth) / scales)),
    }
    if deciles is not None:
        under = ((truth[..., None] - deciles) / scales[..., None])[~np.isnan(truth)]
        found["pinball"] = np.mean(under * (np.array(DECILES) - (under < 0)))
        found["coverage"] = np.mean((under[:, 0] >= 0) & (under[:, -1] <= 0))
    return {name: round(float(value), 5) for name, value in found.items()}


def test_windows(name: str, data: Path) -> Callable[[Layout | None], WindowSet]:
    """For a model's layout, or for Chronos-2's."""
    from benchmarks.accuracy.chronos2 import CONTEXT

    task = EVERY_TASK[name]
    whole = task.read(data)
    table, targets, known, _ = read_any_table(whole, None, None, task.known, task.horizon)
    origins, scaled = task.origins(whole, table)
    plain = untrained_layout(table.variables, targets, known, CONTEXT, task.horizon)

    def windows(layout: Layout | None = None) -> WindowSet:
        cutter = WindowCutter(table, layout or plain.changed(frequency=table.frequency.alias))
        return WindowSet(cutter, origins, error_scales(cutter, scaled))

    return windows


def train_on(name: str, data: Path, models: Path, preset: str = "default") -> Forecaster:
    task = EVERY_TASK[name]
    return train_as(name, task.past(task.read(data)), task.horizon, task.known, preset, models)


def model_name(table: str, preset: str) -> str:
    return table.replace(" ", "-") + "-fast" * (preset == "fast")


def train_as(
    table: str, past: pd.DataFrame, horizon: int, known: Sequence[str], preset: str, models: Path
) -> Forecaster:
    """CVAformer has no part in the forecast of `fast`, so there it gets a single step."""
    config = {"branches": {"rounds": 1, "round_steps": 1, "warm_up": 0}} if preset == "fast" else {}
    arguments = {"name": model_name(table, preset), "models": models, "promote": False}
    return Forecaster(train(past, horizon, known=known, preset=preset, config=config, **arguments))


def latest_trained(name: str, models: Path) -> Forecaster | None:
    versions = (store := ModelStore(models)).versions(name)
    return Forecaster(store.open(name, versions[-1])) if versions else None


def train_variants(name: str, data: Path, models: Path) -> tuple[dict[str, Ensemble], dict]:
    """The default model, and what the same members give when they are weighed without one."""
    variants, combine, aside = {}, Combiner.combine, []

    def combine_each(whole: Combiner, validation, test, *, final: bool):
        found, started = combine(whole, validation, test, final=final), time.process_time()
        kept, sources = found.ensemble, [each for each in (validation, test) if len(each.origins)]
        variants["default"] = variants["without_pretrained"] = kept
        if "pretrained" in kept.members:
            variants["without_pretrained"] = combine(
                whole.without("pretrained"), validation, test, final=final
            ).ensemble
        else:
            whole = whole.without("pretrained")
        for member in LEFT_OUT:
            ensemble, _ = whole.without(member).weigh(sources)
            if ensemble.members.keys() - kept.members.keys():
                ensemble = kept
            variants[f"without_{member}"] = whole.calibrated(
                ensemble, sources, kept.calibration.by_gap
            )
        aside.append(time.process_time() - started)
        return found

    started = time.process_time()
    with mock.patch.object(Combiner, "combine", combine_each):
        forecaster = train_on(name, data, models)
    manifest = forecaster.checkpoint.manifest
    cost = {
        "core_seconds": round(time.process_time() - started - sum(aside), 1),
        "cores": usable_cores(),
        "lookback": manifest.layout.lookback,
        "parts": {n: round(w, 4) for n, w in manifest.parts.items()},
        "notes": manifest.notes,
    }
    members = {kind: Remembering(member) for kind, member in forecaster.ensemble.members.items()}
    return {
        title: replace(each, members={kind: members[kind] for kind in each.members})
        for title, each in variants.items()
    }, cost


def curves_of(pipeline: Pipeline, test: WindowSet, members=()) -> tuple[np.ndarray, dict]:
    """(window, target, step, forecast then deciles), and those members' own forecasts."""
    query = Query(pipeline.layout.horizon, DECILES, frozenset(members), review=False)
    parts = [o.prediction for _, o in pipeline.run_over(test.cutter, test.origins, query)]
    alone = {name: np.concatenate([part.members[name] for part in parts]) for name in members}
    return np.concatenate([query.curves(part) for part in parts]), alone


def score_ours(name: str, data: Path, models: Path) -> dict:
    (variants, found), windows = train_variants(name, data, models), test_windows(name, data)
    for title, ensemble in variants.items():
        test = windows(ensemble.layout)
        members = ensemble.members if title == "default" else ()
        curves, alone = curves_of(Pipeline(ensemble), test, members)
        found[title] = scores_of(name, test, curves)
        found |= {f"{member}_alone": errors(test, each) for member, each in alone.items()}
    return found | {"origins": len(test.origins)}


def scores_of(name: str, test: WindowSet, curves: np.ndarray) -> dict:
    found, published = errors(test, curves[..., 0], curves[..., 1:]), fev.PUBLISHED.get(name)
    return found | (fev.scores(test, curves[..., 1:], published.period) if published else {})


def score_fast(name: str, data: Path, models: Path) -> dict:
    forecaster = train_on(name, data, models, "fast")
    test = test_windows(name, data)(forecaster.layout)
    return scores_of(name, test, curves_of(forecaster.pipeline, test)[0])


def score_chronos(name: str, data: Path) -> dict:
    from benchmarks.accuracy import chronos2

    test = test_windows(name, data)()
    deciles = chronos2.deciles_of(test.cutter.layout, test.cutter.cut(test.origins))
    return errors(test, deciles[..., DECILES.index(0.5)], deciles)


def score_untrained(name: str, data: Path) -> dict:
    windows = test_windows(name, data)
    forecaster = _untrained(windows().cutter.table, windows().cutter.layout)
    test = windows(forecaster.layout)
    curves, _ = curves_of(forecaster.pipeline, test)
    return errors(test, curves[..., 0], curves[..., 1:])


def time_forecasts(name: str, data: Path, models: Path) -> dict:
    """Seconds for the last test window with quantiles, one forecaster right after the other."""
    from benchmarks.accuracy import chronos2

    windows, fast = test_windows(name, data), latest_trained(model_name(name, "fast"), models)
    test = windows(fast.layout)
    query = Query(fast.layout.horizon, DECILES)
    run = partial(fast.pipeline.run, test.cutter.cut(test.origins[-1:]), query)
    seconds = {"fast": median_seconds(run, 0.5)}
    test = windows()
    chronos2.pipeline()
    run = partial(chronos2.deciles_of, test.cutter.layout, test.cutter.cut(test.origins[-1:]))
    return seconds | {"chronos2": median_seconds(run, 1)}


def median_seconds(work: Callable, budget: float) -> float:
    """Of as many runs as begin within `budget` seconds."""
    spans = []
    while sum(spans) < budget:
        started = time.perf_counter()
        work()
        spans.append(time.perf_counter() - started)
    return round(float(np.median(spans)), 5)


def _untrained(table: Table, layout: Layout) -> Forecaster:
    roles, rows = (layout.variables, layout.targets, layout.known), np.diff(table.bounds).max()
    return Forecaster.pretrained().for_shape(*roles, int(rows), layout.horizon, layout.frequency)
