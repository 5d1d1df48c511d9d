"""One server under wrk, once its answer is known to be right."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import httpx
import orjson

from benchmarks.serving import subject, wrk
from benchmarks.serving.processes import running
from cvaformer.model import Forecaster
from cvaformer.model.checkpoint import Checkpoint

CROWD = 64
TURNS = 12  # the answers that each caller of a crowd waits for, at least
TOLERANCE = {"exact": 1e-3, "fast": 2e-2}  # of a variable's deviation

Figures = dict[str, Any]


def measure(
    command: list[object],
    checkpoint: Checkpoint,
    request: Mapping[str, Any],
    precision: str,
    callers: Sequence[int],
    seconds: int,
) -> Figures:
    """A crowd gets `seconds`, and fewer callers a third of that."""
    body, loads = orjson.dumps(request), {}
    expected = subject.in_process(Forecaster(checkpoint, "cpu"), request)
    with running(command, probe=body) as server:
        url = f"{server.url}/forecast"
        answer = httpx.post(url, json=request, timeout=60, trust_env=False).json()
        if subject.deviations_between(answer, expected, request) > TOLERANCE[precision]:
            sys.exit(f"The answer of {command} differs from the Forecaster's.")
        for count in callers:
            crowd, length = count == CROWD, max(1, round(seconds / 3))
            if crowd or not loads:
                warming = wrk.post(url, body, callers=min(count, 16), seconds=1)
            if crowd:
                # Requests under way at the end are not counted, so a slow server gets longer.
                rate = max([warming.goodput, *(load["per_second"] for load in loads.values())])
                length = max(seconds, round(TURNS * CROWD / max(rate, 16)))
            load = wrk.post(url, body, callers=count, seconds=length)
            if load.refused or load.dropped:
                sys.exit(f"Some requests to {command} failed.")
            loads[str(count)] = {"median_ms": load.median_ms, "per_second": load.goodput}
            # This is answered after whatever wrk left behind.
            httpx.post(url, json=request, timeout=60, trust_env=False)
        return {"loads": loads, "start_s": server.start_seconds, "mb": server.shared_megabytes()}
