"""Training the default model on one table, and scoring it beside the others."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.tables import COMPETITIONS, DECILES, TASKS
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.evaluation.backtest import baselines
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.blend import PARTS
from cvaformer.model.networks.loading import load_network
from cvaformer.model.predictor import BRANCHES, Predictor
from cvaformer.model.quantiles import at_levels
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


def score_ours(name: str, data: Path, models: Path) -> dict:
    past, whole, horizon = prepare_task(name, data)
    started = time.perf_counter()
    checkpoint = train(past, horizon, name=_model_name(name), models=models, promote=False)
    seconds = time.perf_counter() - started
    forecaster = Forecaster(checkpoint)
    table, layout = forecaster.read(whole), forecaster.layout
    cutter = WindowCutter(table, layout)
    if name in TASKS:
        origins = np.array(TASKS[name].origins(len(whole))) - 1
        scales = error_scales(cutter, np.array(TASKS[name].ends(len(whole))[:1]))
    else:
        origins = table.bounds[1:] - horizon - 1
        scales = error_scales(cutter, origins + 1)
    windows, truth = cutter.cut(origins), cutter.truth(origins)
    scales = scales[cutter.series_of(origins)][..., None]

    def score(predictor: Predictor) -> dict:
        size = predictor.batch_size
        batches = (windows[start : start + size] for start in range(0, len(windows), size))
        parts = [predictor.predict(batch, quantiles=True) for batch in batches]
        deciles = np.concatenate([at_levels(part.quantiles, DECILES) for part in parts])
        return errors(truth, scales, np.concatenate([part.forecast for part in parts]), deciles)

    ridge = checkpoint.ridge()
    simple = baselines(forecaster.predictor, windows, ridge)
    return {
        "origins": len(origins),
        "lookback": layout.lookback,
        "parts": checkpoint.manifest.parts,
        "training_seconds": round(seconds, 1),
        "cvaformer": score(forecaster.predictor),
        "without_branches": score(without_branches(forecaster)),
        **{baseline: errors(truth, scales, forecast) for baseline, forecast in simple.items()},
    }


def without_branches(forecaster: Forecaster) -> Predictor:
    """The branches correct the step heads, which take over their weight."""
    network = load_network(forecaster.checkpoint)
    branches = [PARTS.index(name) for name in BRANCHES]
    network.weights[PARTS.index("steps")] += network.weights[branches].sum()
    network.weights[branches] = 0
    return replace(forecaster.predictor, engine=TorchEngine(network, "cpu"))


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
    store = ModelStore(models)
    forecaster = Forecaster(store.open(_model_name(name), store.versions(_model_name(name))[-1]))
    table, layout = forecaster.read(past), forecaster.layout
    window = WindowCutter(table, layout).cut(latest_origins(table, layout.targets)[:1])
    seconds = {
        "cvaformer": median_seconds(
            lambda: forecaster.predictor.predict(window, quantiles=True), repeats=51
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
