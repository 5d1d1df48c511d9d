"""Offer ten times the load that the service can carry, and measure what it still gets done.

python -m benchmarks.serving.overload NAME [--models DIR] [--seconds 20]

It opens a few thousand connections, so `ulimit -n` must allow them.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import orjson

from benchmarks import saved
from benchmarks.serving import subject, wrk
from benchmarks.serving.processes import our_command, running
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

    with (
        subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint),
        running(our_command(store.root, "--device", "cpu")) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(1) as pool,
    ):
        target = (f"{server.url}/forecast", orjson.dumps(example_request(checkpoint)))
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
