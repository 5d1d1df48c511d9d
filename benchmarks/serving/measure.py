"""Several servers under wrk, in turns, so that a machine whose speed drifts treats them alike."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from statistics import median
from typing import Any, NamedTuple

import httpx
import orjson

from benchmarks.serving import wrk
from benchmarks.serving.processes import Running, running

CROWD = 64
SECONDS = {1: 1, 8: 1, CROWD: 4}  # of one turn. Requests under way at its end are not counted.

Figures = dict[str, Any]


class Entrant(NamedTuple):
    command: list[object]
    request: Mapping[str, Any]
    callers: Sequence[int]


def measure[Name: Hashable](
    entrants: Mapping[Name, Entrant], rounds: int, is_right: Callable[[Any], bool]
) -> dict[Name, Figures]:
    """Each server's medians over the rounds. It is paused between its turns, as some poll."""
    servers, found = {}, {}
    turns: dict[tuple[Name, int], list[wrk.Load]] = defaultdict(list)
    with ExitStack() as stack:
        for name, (command, request, callers) in entrants.items():
            server = servers[name] = stack.enter_context(running(command, orjson.dumps(request)))
            if not is_right(_ask(server, request)):
                sys.exit(f"The answer of {name} is wrong.")
            _turn(server, request, max(callers), 1)
            found[name] = {"start_s": server.start_seconds, "mb": server.shared_megabytes()}
            server.pause()
        for _ in range(rounds):
            for count, seconds in SECONDS.items():
                for name, (_, request, callers) in entrants.items():
                    if count in callers:
                        servers[name].resume()
                        turns[name, count].append(_turn(servers[name], request, count, seconds))
                        servers[name].pause()
    for (name, count), loads in turns.items():
        found[name].setdefault("loads", {})[str(count)] = {
            "median_ms": median(load.median_ms for load in loads),
            "per_second": median(load.goodput for load in loads),
        }
    return found


def _ask(server: Running, request: Mapping[str, Any]) -> Any:
    answer = httpx.post(f"{server.url}/forecast", json=request, timeout=60, trust_env=False)
    return answer.raise_for_status().json()


def _turn(server: Running, request: Mapping[str, Any], callers: int, seconds: int) -> wrk.Load:
    url, body = f"{server.url}/forecast", orjson.dumps(request)
    load = wrk.post(url, body, callers=callers, seconds=seconds)
    if load.refused or load.dropped:
        sys.exit(f"Some requests to {server.process.args} failed.")
    _ask(server, request)  # which is answered after whatever wrk left behind
    return load
