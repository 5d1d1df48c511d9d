"""Training the default model on one table, and scoring it beside the others."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.tables import COMPETITIONS, DECILES, TASKS
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.evaluation.origins import WindowSet
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.members import BASELINES
from cvaformer.model.pipeline import Query
from cvaformer.training import train


def errors(truth: np.ndarray, scales: np.ndarray, point: np.ndarray, deciles=None) -> dict:
    """All are (window, variable, step), and `deciles` has a last axis of nine."""
    miss = (point - truth) / scales
    found = {"mse": np.nanmean(miss**2), "mae": np.nanmean(np.abs(miss))}
    if deciles is not None:
        known = ~np.isnan(truth)
        under = ((truth[..., None] - deciles) / scales[..., None])[known]
        found["pinball"] = np.mean(under * (np.array(DECILES) - (under < 0)))
        found["coverage"] = np.mean((under[:, 0] >= 0) & (under[:, -1] <= 0))
    return {name: round(float(value), 5) for name, value in found.items()}


def prepare_task(name: str, data: Path) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """The rows to train on, all the rows, and the horizon."""
    if name in TASKS:
        task = TASKS[name]
        frame = task.read(data)
        return frame[: task.origins(len(frame)).start], frame, task.horizon
    stem, horizon = COMPETITIONS[name]
    past, future = (pd.read_csv(data / f"{stem}_{part}.csv.gz") for part in ("train", "test"))
    return past, pd.concat([past, future]), horizon


def train_on(name: str, data: Path, models: Path) -> tuple[Forecaster, float]:
    """The default model of a table, and the seconds that it took."""
    past, _, horizon = prepare_task(name, data)
    started = time.perf_counter()
    checkpoint = train(past, horizon, name=_model_name(name), models=models, promote=False)
    seconds = time.perf_counter() - started
    return Forecaster(checkpoint), seconds


def latest_trained(name: str, models: Path) -> Forecaster | None:
    store = ModelStore(models)
    versions = store.versions(_model_name(name))
    return Forecaster(store.open(_model_name(name), versions[-1])) if versions else None


def test_windows(name: str, data: Path, forecaster: Forecaster) -> WindowSet:
    _, whole, horizon = prepare_task(name, data)
    table = forecaster.read(whole)
    cutter = WindowCutter(table, forecaster.layout)
    if name in TASKS:
        origins = np.array(TASKS[name].origins(len(whole))) - 1
        return WindowSet(
            cutter, origins, error_scales(cutter, np.array(TASKS[name].ends(len(whole))[:1]))
        )
    origins = table.bounds[1:] - horizon - 1
    return WindowSet(cutter, origins, error_scales(cutter, origins + 1))


def score_ours(name: str, data: Path, models: Path) -> dict:
    forecaster, seconds = train_on(name, data, models)
    test, members = test_windows(name, data, forecaster), forecaster.ensemble.members
    query = Query(forecaster.layout.horizon, DECILES, frozenset(members), review=False)
    parts = [
        o.prediction for _, o in forecaster.pipeline.run_over(test.cutter, test.origins, query)
    ]
    curves = np.concatenate([query.curves(part) for part in parts])
    truth, scales = test.cutter.truth(test.origins), test.scales(test.origins)

    def alone(member: str) -> dict:
        return errors(truth, scales, np.concatenate([part.members[member] for part in parts]))

    return {
        "origins": len(test.origins),
        "lookback": forecaster.layout.lookback,
        "parts": forecaster.checkpoint.manifest.parts,
        "training_seconds": round(seconds, 1),
        "cvaformer": errors(truth, scales, curves[..., 0], curves[..., 1:]),
        "steps_alone": alone("steps"),
        "cvaformer_alone": alone("cvaformer"),
        **{baseline: alone(member) for baseline, member in BASELINES.items()},
    }


def score_chronos(name: str, data: Path, saved: Path) -> dict:
    from benchmarks.accuracy import chronos2

    task = TASKS[name]
    values = task.read(data).to_numpy()
    origins = task.origins(len(values))
    deciles = chronos2.deciles_at(values, origins, task.horizon, saved / name)
    truth = np.stack([values[origin : origin + task.horizon].T for origin in origins])
    scales = np.nanstd(values[: task.ends(len(values))[0]], axis=0)[None, :, None]
    return errors(truth, scales, deciles[..., 4], deciles)


def time_forecasts(name: str, data: Path, models: Path) -> dict:
    """Seconds for the first test window with quantiles, one forecaster right after the other."""
    from benchmarks.accuracy import chronos2

    past, _, horizon = prepare_task(name, data)
    forecaster = latest_trained(name, models)
    table, layout = forecaster.read(past), forecaster.layout
    window = WindowCutter(table, layout).cut(latest_origins(table, layout.targets)[:1])
    seconds = {
        "cvaformer": median_seconds(
            lambda: forecaster.pipeline.run(window, Query(horizon, DECILES)), repeats=51
        )
    }
    if name in TASKS:
        chronos2.pipeline()
        seconds["chronos2"] = median_seconds(
            lambda: chronos2.deciles_after(past.to_numpy(), horizon),
            repeats=3 if past.shape[1] < 20 else 1,
        )
    return seconds


def _model_name(name: str) -> str:
    return name.replace(" ", "-")


def median_seconds(work, repeats: int) -> float:
    spans = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        spans.append(time.perf_counter() - started)
    return round(float(np.median(spans)), 5)
