"""The checkpoint under test, and its answers in process."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared, prepare
from cvaformer.data.windows import Windows
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.engine import RUNS_AT_ONCE
from cvaformer.model.members.neural import EngineMember
from cvaformer.model.pipeline import TOKENS_A_RUN
from cvaformer.service.forecasting import BATCH_TOKENS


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


def times_of(checkpoint: Checkpoint, request: Mapping[str, Any]) -> pd.Index:
    """Of a request's history and then its future, which have a row for every step."""
    end = request["end"] if "end" in request else request["timestamps"][-1]
    past, future = (len(pd.DataFrame(request.get(part, {}))) for part in ("history", "future"))
    origin = pd.Index([end if isinstance(end, int) else pd.Timestamp(end)])
    return checkpoint.manifest.layout.grid.shift(origin, np.arange(1 - past, future + 1))


def table_of(checkpoint: Checkpoint, request: Mapping[str, Any]) -> pd.DataFrame:
    """The rows of a request, as a user's table would hold them."""
    past, future = pd.DataFrame(request["history"]), pd.DataFrame(request.get("future", {}))
    times = times_of(checkpoint, request)
    table = pd.concat([past, future], ignore_index=True) if len(future) else past
    name = checkpoint.manifest.table_options.time or "time"
    return table.assign(**{name: times}, **request.get("static", {}))


def in_process(forecaster: Forecaster, request: Mapping[str, Any]) -> Floats:
    """(target, step, forecast then levels) by way of a table, which shares no code with HTTP's."""
    table = forecaster.read(table_of(forecaster.checkpoint, request))
    result = forecaster.forecasts(
        table, horizon=request.get("horizon"), quantiles=request.get("quantiles", ())
    )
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


def random_inputs(layout: Layout, windows: int) -> Prepared:
    random = np.random.default_rng(0)
    batch = Windows(
        random.normal(size=(windows, len(layout.columns), layout.lookback)),
        random.normal(size=(windows, len(layout.known), layout.horizon)),
        np.full((windows, layout.lookback + layout.horizon), np.nan),
        np.full(windows, None),
    )
    return prepare(layout, batch)


def _run_engines(forecaster: Forecaster, windows: Prepared) -> None:
    """Those that a request with the default `include` runs."""
    for member in forecaster.ensemble.running({"branches", "gate"}).values():
        if isinstance(member, EngineMember):
            member.engine.run(windows.inputs)
        else:
            member.predict(windows, {"quantiles"})


def engine_seconds(forecaster: Forecaster, windows: int, seconds: float) -> float:
    """The median time of the engine alone on a batch that is already prepared."""
    run = partial(_run_engines, forecaster, random_inputs(forecaster.layout, windows))
    return typical_seconds(run, seconds)


def engine_capacity(forecaster: Forecaster, seconds: float) -> float:
    """The most windows a second that the engine alone does, by one caller or by several at once."""
    rates = []
    for tokens, callers in ((TOKENS_A_RUN, 1), (BATCH_TOKENS["cpu"], RUNS_AT_ONCE)):
        windows = max(1, tokens // len(forecaster.layout.columns))
        run = partial(_run_engines, forecaster, random_inputs(forecaster.layout, windows))
        with ThreadPoolExecutor(callers) as pool:
            each = pool.map(typical_seconds, [run] * callers, [seconds] * callers)
            rates.append(sum(windows / taken for taken in each))
    return max(rates)


def typical_seconds(run: Callable[[], object], seconds: float) -> float:
    """The median over the runs that fill `seconds`; of two, the lower, as the first is cold."""
    times: list[float] = []
    while not times or sum(times) < seconds:
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return median_low(times)
