"""Time each feature through each interface, beside the time that the model's members take.

python -m benchmarks.serving.features NAME [--models DIR] [--ids 1 2000]

The table is the model's example for each id, with noise. Explanations and anomalies cost many
forecasts an id, so they get a hundredth of the ids.
"""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest import mock

import httpx
import numpy as np
import pandas as pd

from benchmarks import saved
from benchmarks.serving import subject
from benchmarks.serving.processes import our_command, running
from cvaformer.client import Client
from cvaformer.data.forecasts import ForecastWarning
from cvaformer.data.options import TableOptions
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.ensemble import Ensemble
from cvaformer.service.registry.example import example_request


class Feature(NamedTuple):
    method: str  # and the command
    route: str
    arguments: dict[str, Any]
    share: float = 1  # of the ids


LEVELS = {"quantiles": [0.1, 0.9]}
FEATURES = {
    "Forecast": Feature("forecast", "/forecast/table", LEVELS),
    "Totals": Feature("forecast", "/forecast/table", LEVELS | {"total_over": 4}),
    "Explanation": Feature("explain", "/explain/table", {}, 0.01),
    "Anomalies": Feature("anomalies", "/anomalies/table", {}, 0.01),
}


def many_ids(checkpoint: Checkpoint, count: int) -> pd.DataFrame:
    one = subject.table_of(checkpoint, example_request(checkpoint))
    table = one.iloc[np.tile(np.arange(len(one)), count)].reset_index(drop=True)
    for name in checkpoint.manifest.layout.targets:
        table[name] *= np.random.default_rng(0).uniform(0.9, 1.1, len(table))
    return table.assign(series=pd.Index([f"id {n}" for n in range(count)]).repeat(len(one)))


def in_members(work: Callable[[], object]) -> float:
    """The seconds in which any thread of `work` runs the members."""
    spans, predict = [], Ensemble.predict

    def timed(*arguments: Any) -> Any:
        started, found = time.perf_counter(), predict(*arguments)
        spans.append((started, time.perf_counter()))
        return found

    with mock.patch.object(Ensemble, "predict", timed):
        work()
    starts, ends = np.array(sorted(spans)).T
    ends = np.maximum.accumulate(ends)
    return float(ends[-1] - starts[0] - np.maximum(starts[1:] - ends[:-1], 0).sum())


def time_feature(feature: Feature, model: Forecaster, url: str, file: Path) -> dict[str, float]:
    checkpoint, arguments = (
        model.checkpoint,
        feature.arguments | {"options": TableOptions(id="series")},
    )
    texts = {"id": "series"} | {
        name: ",".join(map(str, np.ravel(value))) for name, value in feature.arguments.items()
    }
    line = [sys.executable, "-m", "cvaformer.cli", feature.method, str(file)]
    line += [f"--model={checkpoint.name}", f"--models={checkpoint.folder.parents[1]}"]
    line += [f"--{name.replace('_', '-')}={text}" for name, text in texts.items()]
    with Client(url) as client, httpx.Client(base_url=url, timeout=300, trust_env=False) as http:
        post = partial(http.post, feature.route, params=texts)
        runs = {
            "Python": partial(getattr(model, feature.method), file, **arguments),
            "Client": partial(getattr(client, feature.method), file, **arguments),
            "HTTP": lambda: post(content=file.read_bytes()).raise_for_status(),
            "Command": partial(subprocess.run, line, check=True, capture_output=True),
        }
        found = {name: subject.typical_seconds(run, 1) for name, run in runs.items()}
        return found | {"members": in_members(runs["Python"])}


def main() -> None:
    warnings.simplefilter("ignore", ForecastWarning)
    parser = subject.parser_for(__doc__)
    parser.add_argument("--ids", type=int, nargs="+", default=(1, 2000))
    arguments = parser.parse_args()

    with (
        subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint),
        running(our_command(store.root)) as server,
        TemporaryDirectory() as folder,
    ):
        model, file = Forecaster(checkpoint), Path(folder, "table.csv")
        for most in arguments.ids:
            for title, feature in FEATURES.items():
                table = many_ids(checkpoint, ids := max(1, round(most * feature.share)))
                table.to_csv(file, index=False)
                figures = time_feature(feature, model, server.url, file) | {"rows": len(table)}
                saved.save("features", f"{title}, {ids:,} id{'s' * (ids > 1)}", figures)


if __name__ == "__main__":
    main()
