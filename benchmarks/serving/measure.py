"""One server under wrk, once its answer is known to be right."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import httpx
import orjson

from benchmarks.serving import subject, wrk
from benchmarks.serving.processes import running
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint

CROWD = 64
TURNS = 10  # the answers that each caller waits for, at least
SLOWEST = 20  # requests a second, for a server that answers few in its warm-up
TOLERANCE = 2e-2  # of a variable's deviation from its exact forecast

Figures = dict[str, Any]


def measure(
    command: list[object],
    checkpoint: Checkpoint,
    request: Mapping[str, Any],
    callers: Sequence[int],
    seconds: int,
) -> Figures:
    """A crowd gets `seconds`, and fewer callers a quarter of that."""
    body, loads = orjson.dumps(request), {}
    expected = subject.in_process(Forecaster(checkpoint, "cpu", precision="exact"), request)
    with running(command, probe=body) as server:
        url = f"{server.url}/forecast"
        answer = httpx.post(url, json=request, timeout=60, trust_env=False).json()
        if subject.deviations_between(answer, expected, request) > TOLERANCE:
            sys.exit(f"The answer of {command} differs from the Forecaster's.")

        def load_from(count: int, length: int) -> wrk.Load:
            load = wrk.post(url, body, callers=count, seconds=length)
            if load.refused or load.dropped:
                sys.exit(f"Some requests to {command} failed.")
            # This is answered after whatever wrk left behind.
            httpx.post(url, json=request, timeout=60, trust_env=False)
            return load

        # Requests under way at the end are not counted, so a slow server gets a longer run.
        warm_rate = max(load_from(max(callers), 2).goodput, SLOWEST)
        for count in sorted(callers, reverse=True):
            length = seconds if count == CROWD else math.ceil(seconds / 4)
            load = load_from(count, max(length, round(TURNS * count / warm_rate)))
            loads[str(count)] = {"median_ms": load.median_ms, "per_second": load.goodput}
        return {"loads": loads, "start_s": server.start_seconds, "mb": server.shared_megabytes()}
