"""The checkpoint under test, and its answers in process."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.prepare import prepare
from cvaformer.data.windows import Windows
from cvaformer.model import Forecaster
from cvaformer.model.checkpoint import Checkpoint
from cvaformer.model.store import ModelStore, parse_reference


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", metavar="NAME[:VERSION]")
    parser.add_argument("--models", type=Path, default=Path("models"))
    return parser


def copy_files(checkpoint: Checkpoint, folder: Path) -> None:
    shutil.copytree(checkpoint.folder, folder, dirs_exist_ok=True)


@contextmanager
def alone_in_a_store(models: Path, model: str) -> Iterator[tuple[ModelStore, Checkpoint]]:
    """A copy, so that other models cost nothing and the user's folder is never changed."""
    original = ModelStore(models).open(*parse_reference(model))
    with tempfile.TemporaryDirectory() as folder:
        store = ModelStore(folder)
        copy = store.publish(original.name, partial(copy_files, original))
        store.promote(copy.name, copy.version)
        yield store, copy


def table_of(checkpoint: Checkpoint, request: Mapping[str, Any]) -> pd.DataFrame:
    """The rows of a request that gives `end`, as a user's table would hold them."""
    layout, end = checkpoint.manifest.layout, request["end"]
    past, future = pd.DataFrame(request["history"]), pd.DataFrame(request.get("future", {}))
    origin = pd.Index([end if isinstance(end, int) else pd.Timestamp(end)])
    times = layout.grid.shift(origin, np.arange(1 - len(past), len(future) + 1))
    table = pd.concat([past, future], ignore_index=True) if len(future) else past
    return table.assign(**{checkpoint.manifest.table_options.time or "time": times})


def in_process(forecaster: Forecaster, request: Mapping[str, Any]) -> Floats:
    """(target, step, forecast then levels) by way of a table, which shares no code with HTTP's."""
    table = forecaster.read(table_of(forecaster.checkpoint, request))
    result = forecaster.forecast_table(table, request.get("horizon"), request.get("quantiles", ()))
    values = result.frame.drop(columns=["timestamp", "variable"]).to_numpy()
    return values.reshape(len(forecaster.layout.targets), -1, values.shape[-1])


def deviations_between(answer: Mapping[str, Any], expected: Floats, request: Any) -> float:
    """The largest difference from `in_process`, as a share of its variable's deviation."""
    names = list(answer["forecast"])
    curves = [answer["forecast"], *answer.get("quantiles", {}).values()]
    values = np.array([[curve[name] for name in names] for curve in curves]).transpose(1, 2, 0)
    if values.shape != expected.shape:
        return np.inf
    deviations = np.std([request["history"][name] for name in names], axis=1)
    return float((np.abs(values - expected).max(axis=(1, 2)) / np.fmax(deviations, 1e-300)).max())


def engine_seconds(forecaster: Forecaster, windows: int, seconds: float) -> float:
    """The median time of the engine alone on a batch that is already prepared."""
    layout, random = forecaster.layout, np.random.default_rng(0)
    batch = Windows(
        random.normal(size=(windows, len(layout.columns), layout.lookback)),
        random.normal(size=(windows, len(layout.known), layout.horizon)),
        np.full((windows, layout.lookback + layout.horizon), np.nan),
    )
    inputs = prepare(layout, batch).inputs
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        started = time.perf_counter()
        forecaster.predictor.engine.run(inputs)
        times.append(time.perf_counter() - started)
    return float(np.median(times))
