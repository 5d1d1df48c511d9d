"""Time us beside other ways to serve a checkpoint, with wrk and the same request.

python -m benchmarks.serving.compare NAME [--models DIR] [--seconds 15]

To add a peer, write a module in peers/ that takes a checkpoint's folder and a port, answers
GET /ready and POST /forecast on loopback, and list it in PEERS.
"""

import sys
from collections.abc import Mapping
from typing import Any

import httpx
import orjson
import pandas as pd

from benchmarks.serving import subject, wrk
from benchmarks.serving.processes import our_command, running
from cvaformer.data.arrays import Floats
from cvaformer.model import Forecaster
from cvaformer.service.example import example_request

US = "cvaformer"
PEERS = {"plain FastAPI, torch as trained": "benchmarks.serving.peers.plain_fastapi"}
CALLERS = 64
TURNS = 15  # the answers that each of them waits for, at least
LATENCY, THROUGHPUT = "median ms, 1 caller", f"requests/s, {CALLERS} callers"
TOLERANCE = 1e-3  # of a variable's deviation, between engines


def measure(
    command: list[object], request: Mapping[str, Any], expected: Floats, seconds: int
) -> dict[str, float]:
    body = orjson.dumps(request)
    with running(command) as server:
        url = f"{server.url}/forecast"
        answer = httpx.post(url, json=request, timeout=60, trust_env=False).raise_for_status()
        wrk.post(url, body, callers=2, seconds=max(1, seconds // 5))
        alone = wrk.post(url, body, callers=1, seconds=seconds)
        # Requests under way at the end are not counted, so a slow server gets a longer run.
        turns_seconds = round(TURNS * CALLERS * alone.median_ms / 1000)
        crowd = wrk.post(url, body, callers=CALLERS, seconds=max(seconds, turns_seconds))
        return {
            LATENCY: alone.median_ms,
            THROUGHPUT: crowd.goodput,
            f"p99 ms, {CALLERS} callers": crowd.p99_ms,
            "failed": sum(load.refused + load.dropped for load in (alone, crowd)),
            "start s": server.start_seconds,
            "peak MB": server.megabytes("VmHWM"),
            "difference": subject.deviations_between(answer.json(), expected, request),
        }


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=15, help="for each measurement, at least")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--live", action="store_true", help="also time us with live scoring")
    arguments = parser.parse_args()
    seconds = arguments.seconds

    with subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint):
        forecaster, request = Forecaster(checkpoint, "cpu"), example_request(checkpoint)
        expected = subject.in_process(forecaster, request)
        ours = our_command(store.root, "--device", "cpu")
        entries = {US: (ours, request)}
        if arguments.live:
            off = our_command(
                store.root, "--device", "cpu", "--live-megabytes", 0, "--log-level", "error"
            )
            entries[f"{US}, scoring each request"] = (ours, {**request, "id": "tracked"})
            entries[f"{US}, no scoring, drift or log"] = (off, request)
        for name, module in ({} if arguments.no_peers else PEERS).items():
            entries[name] = ([sys.executable, "-m", module, checkpoint.folder], request)
        rows = {name: measure(*entry, expected, seconds) for name, entry in entries.items()}
        batches = {n: subject.engine_seconds(forecaster, n, seconds / 5) for n in (1, 32, CALLERS)}
        rows["our engine alone"] = {
            LATENCY: 1000 * batches[1],
            THROUGHPUT: max(windows / taken for windows, taken in batches.items()),
        }

    table = pd.DataFrame(rows).T
    table["our latency / its"] = table[LATENCY][US] / table[LATENCY]
    table["our throughput / its"] = table[THROUGHPUT][US] / table[THROUGHPUT]
    layout = checkpoint.manifest.layout
    print(f"{len(layout.variables)} variables, {layout.lookback} to {layout.horizon} steps")
    print(table.T.to_string(float_format="{:.4g}".format, na_rep=""))
    print("difference: from Forecaster in process, as a share of a variable's deviation")
    if table.failed.sum() or table.difference[US] or table.difference.max() > TOLERANCE:
        sys.exit("Some requests failed, or some answers differ.")


if __name__ == "__main__":
    main()
