"""Time a table of many ids through Forecaster and through the client, beside the engine alone.

python -m benchmarks.serving.many_ids NAME [--models DIR] [--ids 10000]
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import saved
from benchmarks.serving import subject
from benchmarks.serving.processes import our_command, running
from cvaformer.client import Client
from cvaformer.data.forecasts import TableForecasts
from cvaformer.data.options import TableOptions
from cvaformer.data.table import Table
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.service.registry.example import example_request


def many_ids(checkpoint: Checkpoint, count: int) -> pd.DataFrame:
    """The example's rows for each id, with noise in every digit, as measured values have."""
    one = subject.table_of(checkpoint, example_request(checkpoint))
    table = one.iloc[np.tile(np.arange(len(one)), count)].reset_index(drop=True)
    for name in checkpoint.manifest.layout.targets:
        table[name] *= np.random.default_rng(0).uniform(0.9, 1.1, len(table))
    return table.assign(series=pd.Index([f"id {n}" for n in range(count)]).repeat(len(one)))


def best_time[Result](run: Callable[[], Result], repeats: int) -> tuple[float, Result]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - started)
    return min(times), result


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--ids", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()

    with (
        subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint),
        running(our_command(store.root, "--device", "cpu")) as server,
        Client(server.url) as client,
    ):
        forecaster, frame = Forecaster(checkpoint, "cpu"), many_ids(checkpoint, arguments.ids)
        read = partial(forecaster.read, frame, TableOptions(id=("series",)))
        reading, table = best_time(read, arguments.repeats)
        routes: dict[str, Callable[[Table], TableForecasts]] = {
            "Forecaster": forecaster.forecasts,
            "Client": client.forecasts,
        }
        engine = arguments.ids / subject.engine_capacity(forecaster, 1)
        figures, frames = {"ids": arguments.ids, "rows": len(frame), "engine": engine}, []
        for name, route in routes.items():
            seconds, result = best_time(partial(route, table), arguments.repeats)
            frames.append(result.frame)
            figures[name] = reading + seconds
    saved.save("many ids", checkpoint.name, figures)
    local, remote = frames[0].forecast, frames[-1].forecast
    if not np.allclose(local, remote, rtol=0, atol=1e-4 * local.std()):
        sys.exit("The client's forecasts differ from the Forecaster's.")


if __name__ == "__main__":
    main()
