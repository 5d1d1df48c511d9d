"""Offer ten times the load that the service can carry, and measure what it still gets done.

python -m benchmarks.serving.overload NAME [--models DIR] [--seconds 20]

First `pretrained` gets more work than it can do, while one caller asks the model.
It opens a few thousand connections, so `ulimit -n` must allow them.
"""

import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import orjson

from benchmarks import saved
from benchmarks.serving import subject, wrk
from benchmarks.serving.processes import our_command, running
from cvaformer.model import untrained
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.members.pretrained import LONGEST_CONTEXT
from cvaformer.service.http.middleware import LONGEST_REFUSAL_SECONDS
from cvaformer.service.registry.example import example_request
from cvaformer.service.settings import ServeSettings

PAUSE_MS = 100
LEAST_GOODPUT = 0.7


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="for each measurement")
    parser.add_argument("--times", type=float, default=10)
    arguments = parser.parse_args()

    with subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint):
        untrained.pull(store)
        strain(store.root, checkpoint, arguments)


def beside_a_slow_model(url: str, body: bytes, seconds: int) -> dict[str, float]:
    walks = np.random.default_rng(0).normal(size=(7, LONGEST_CONTEXT)).cumsum(axis=1).round(3)
    history = {f"v{n}": walk for n, walk in enumerate(walks.tolist())}
    slow = orjson.dumps({"model": untrained.NAME, "history": history, "horizon": 96})
    alone = wrk.post(url, body, callers=1, seconds=2)
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(wrk.post, url, slow, callers=32, seconds=seconds, pause_ms=PAUSE_MS)
        beside = wrk.post(url, body, callers=1, seconds=seconds)
    while httpx.post(url, content=slow, timeout=60, trust_env=False).is_error:
        time.sleep(0.5)  # until what the flood left is done
    return {
        "alone_ms": alone.median_ms,
        "median_ms": beside.median_ms,
        "p99_ms": beside.p99_ms,
        "failed": beside.refused + beside.dropped,
        "slow_per_second": flood.result().goodput,
    }


def strain(models: Path, checkpoint: Checkpoint, arguments: Namespace) -> None:
    with (
        running(our_command(models, "--device", "cpu")) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(1) as pool,
    ):
        target = (f"{server.url}/forecast", orjson.dumps(example_request(checkpoint)))
        saved.save("fairness", "one caller", beside_a_slow_model(*target, arguments.seconds))
        peak = wrk.post(*target, callers=64, seconds=arguments.seconds).goodput
        # Enough callers to fill the queue, and more whose pauses set the rate of arrivals.
        queue = ServeSettings.queue_tokens
        callers = queue / len(checkpoint.manifest.layout.variables)
        callers += 1.15 * arguments.times * peak * (PAUSE_MS / 1000 + LONGEST_REFUSAL_SECONDS)
        flood = pool.submit(
            wrk.post, *target, callers=int(callers), seconds=arguments.seconds, pause_ms=PAUSE_MS
        )
        probes = []
        while not flood.done():
            probes += [
                http.get(path).raise_for_status().elapsed for path in ("/health", "/metrics")
            ]
            time.sleep(0.5)
        load, metrics = flood.result(), http.get("/metrics").text.splitlines()
        faults = sum(float(line.split()[-1]) for line in metrics if 'status="5' in line)
        milliseconds = [1000 * probe.total_seconds() for probe in probes]
        figures = {
            "peak": peak,
            "offered": load.requests / load.seconds,
            "goodput": load.goodput,
            "failed": faults + load.dropped,
            "probe_ms": float(np.median(milliseconds)),
            "mb": server.megabytes("VmHWM"),
        }
    saved.save("overload", f"{arguments.times:g} times", figures)
    if faults or load.dropped or load.goodput < LEAST_GOODPUT * peak:
        sys.exit("The service did not hold up.")


if __name__ == "__main__":
    main()
