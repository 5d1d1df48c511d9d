"""Time every interface beside the engine alone, from 1 to 862 variables.

python -m benchmarks.serving.breadth NAME --preset paper|default [--models DIR] [--build-only]

NAME is a checkpoint of that preset. Its network is rebuilt at each width, and kept in
benchmarks/cache. That takes about a minute, once.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import pandas as pd

from benchmarks import saved
from benchmarks.serving import subject
from benchmarks.serving.processes import our_command, running
from benchmarks.serving.widths import at_width, made_up_rows
from cvaformer.client import Client
from cvaformer.data.options import TableOptions
from cvaformer.data.time.stamps import format_times
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference

WIDTHS = (1, 7, 21, 137, 862)
TOKENS = 1724  # variables times ids, in a table
BATCH_TOKENS = 862  # and in one HTTP batch
GAPS = 0.05
LEVELS = (0.1, 0.5, 0.9)
BY_ID = TableOptions(id=("series",))


def table_of_ids(checkpoint: Checkpoint, gaps: float) -> pd.DataFrame:
    layout = checkpoint.manifest.layout
    ids = TOKENS // len(layout.variables)
    frame = made_up_rows(checkpoint, layout, ids * layout.lookback)
    times, values = frame.pop("time")[: layout.lookback], frame.to_numpy(copy=True)
    missing = np.random.default_rng(0).random(values.shape) < gaps
    missing[layout.lookback - 1 :: layout.lookback] = False  # so that the series end together
    keys = {
        "series": np.arange(ids).repeat(layout.lookback),
        "time": pd.concat([times] * ids).array,
    }
    readings = pd.DataFrame(np.where(missing, np.nan, values), columns=frame.columns)
    return pd.concat([pd.DataFrame(keys), readings], axis=1)


def requests_of(frame: pd.DataFrame, levels: tuple[float, ...]) -> list[dict[str, Any]]:
    """With the default `include`."""
    return [
        {
            "history": {name: rows[name].tolist() for name in rows.columns[2:]},
            "end": format_times(pd.Index(rows.time[-1:]))[0],
            "quantiles": levels,
        }
        for _, rows in frame.groupby("series")
    ]


def time_interfaces(forecaster: Forecaster, url: str, hard: bool) -> dict[str, float]:
    """Seconds for one window. `hard` asks for quantiles, from a history with gaps."""
    levels = LEVELS if hard else ()
    frame = table_of_ids(forecaster.checkpoint, GAPS if hard else 0)
    requests = requests_of(frame, levels)
    batch = requests[: BATCH_TOKENS // len(forecaster.layout.variables)]
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http, Client(url) as client:

        def post(path: str, content: Any) -> Callable[[], object]:
            body = orjson.dumps(content)
            if b'"error"' in http.post(path, content=body).content:
                sys.exit(f"A request to {path} failed.")
            return lambda: http.post(path, content=body).raise_for_status()

        def in_process() -> object:
            return forecaster.forecasts(forecaster.read(frame, BY_ID), quantiles=levels)

        runs = {
            "HTTP": (post("/forecast", requests[0]), 1),
            "HTTP batch": (post("/forecast/batch", {"requests": batch}), len(batch)),
            "Client": (
                partial(client.forecasts, frame, quantiles=levels, options=BY_ID),
                len(requests),
            ),
            "Forecaster": (in_process, len(requests)),
        }
        return {name: subject.typical_seconds(run, 0.5) / n for name, (run, n) in runs.items()}


def time_commands(checkpoint: Checkpoint) -> dict[str, float]:
    """Seconds from start to exit, on one series with two windows to score."""
    layout = checkpoint.manifest.layout
    model = (
        "--model",
        checkpoint.name,
        "--models",
        checkpoint.folder.parents[1],
        "--device",
        "cpu",
    )
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        rows = made_up_rows(checkpoint, layout, layout.lookback + layout.horizon + 1)
        rows["time"] = layout.grid.shift(pd.Index(rows.time), np.array([-layout.lookback]))
        rows.to_csv(table, index=False)

        def seconds(command: str, *flags: object) -> float:
            line = [sys.executable, "-m", "cvaformer.cli", command, table, *flags]
            run = partial(subprocess.run, list(map(str, line)), check=True, capture_output=True)
            return subject.typical_seconds(run, 0)

        return {
            "inspect": seconds("inspect"),
            "forecast": seconds("forecast", *model, "--quantiles", ",".join(map(str, LEVELS))),
            "evaluate": seconds("evaluate", *model),
        }


def time_all(checkpoint: Checkpoint) -> dict[str, Any]:
    forecaster = Forecaster(checkpoint, "cpu")
    with running(our_command(checkpoint.folder.parents[1], "--device", "cpu")) as server:
        return {
            "engine": {
                "alone": subject.engine_seconds(forecaster, 1, 0.5),
                "in bulk": 1 / subject.engine_capacity(forecaster, 0.6),
            },
            "plain": time_interfaces(forecaster, server.url, hard=False),
            "hard": time_interfaces(forecaster, server.url, hard=True),
            "commands": time_commands(checkpoint) | {"serve": server.start_seconds},
        }


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--preset", choices=("paper", "default"), required=True)
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS)
    parser.add_argument("--build-only", action="store_true")
    arguments = parser.parse_args()

    original = ModelStore(arguments.models).open(*parse_reference(arguments.model))
    built = {width: at_width(original, width) for width in arguments.widths}
    for width, checkpoint in ({} if arguments.build_only else built).items():
        saved.save("breadth", f"{arguments.preset}, {width}", time_all(checkpoint))


if __name__ == "__main__":
    main()
