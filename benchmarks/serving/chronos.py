"""Time `pretrained` and a default model beside Chronos-2's own pipeline behind mosec.

python -m benchmarks.serving.chronos NAME --ids N --rows N [--models DIR]

NAME is a default model that holds Chronos-2. Each server gets the same histories of its variables,
from four callers, and the peer keeps the best of its settings.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np
import orjson

from benchmarks import saved
from benchmarks.serving import subject
from benchmarks.serving.processes import our_command, running
from cvaformer.model import untrained
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import usable_cores
from cvaformer.service.registry.example import example_request

CALLERS, ROUNDS = 4, 2
LEVELS = [0.1, 0.5, 0.9]
TOLERANCE = 0.03  # of the 80% interval's width, on average
# Processes, and the series that the pipeline runs at once. Its own default is 256.
TUNINGS = ((1, 256), (usable_cores(), 256), (usable_cores(), 64))


def requests_for(checkpoint: Checkpoint, ids: int, rows: int) -> list[dict[str, Any]]:
    """Seasonal histories with noise, around each variable's usual level."""
    layout, random = checkpoint.manifest.layout, np.random.default_rng(0)
    wave = np.sin(2 * np.pi * np.arange(rows) / max(layout.season, 2))
    return [
        {
            "history": {
                name: (usual.mean + usual.std * (wave + random.normal(0, 0.3, rows)) / 4).round(3)
                for name, usual in checkpoint.manifest.statistics.items()
            },
            "end": example_request(checkpoint)["end"],
            "freq": layout.frequency,
            "horizon": layout.horizon,
            "quantiles": LEVELS,
        }
        for _ in range(ids)
    ]


def as_body(requests: list[dict[str, Any]], model: str) -> bytes:
    content = {"requests": [each | {"model": model} for each in requests]}
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def timed(url: str, body: bytes) -> tuple[float, list[Any]]:
    """Bodies a second, and the results of one."""

    def post(_: int) -> bytes:
        answer = http.post(url, content=body).raise_for_status().content
        if b'"error"' in answer:
            sys.exit(f"A request to {url} failed: {answer[:300]!r}")
        return answer

    with httpx.Client(timeout=300, trust_env=False) as http, ThreadPoolExecutor(CALLERS) as pool:
        answer, *_ = pool.map(post, range(usable_cores()))
        started = time.perf_counter()
        list(pool.map(post, range(CALLERS * ROUNDS)))
        rate = CALLERS * ROUNDS / (time.perf_counter() - started)
    return rate, orjson.loads(answer)["results"]


def check_alike(ours: list[Any], theirs: list[Any]) -> None:
    found = np.array([[[*at.values()] for at in each["quantiles"].values()] for each in ours])
    expected = np.moveaxis(np.array(theirs), -1, 1)  # (id, level, variable, step)
    if np.abs(found - expected).mean() > TOLERANCE * np.ptp(expected, axis=1).mean():
        sys.exit("The answers of `pretrained` differ from those of its own pipeline.")


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--ids", type=int, default=1, help="shared out among the callers")
    parser.add_argument("--rows", type=int, default=2048)
    arguments = parser.parse_args()

    with subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint):
        if not checkpoint.manifest.parts.get(untrained.NAME):
            sys.exit(f"{checkpoint} does not hold Chronos-2.")
        if checkpoint.manifest.members[untrained.NAME].fitted["context"] < arguments.rows:
            sys.exit(f"{checkpoint} gives Chronos-2 fewer rows than the peer would read.")
        untrained.pull(store)
        requests = requests_for(checkpoint, -(-arguments.ids // CALLERS), arguments.rows)
        rates, answers = {}, {}
        with running(our_command(store.root, "--device", "cpu")) as server:
            for title, model in {"pretrained": untrained.NAME, "default": checkpoint.name}.items():
                body = as_body(requests, model)
                rates[title], answers[title] = timed(f"{server.url}/forecast/batch", body)
        program = [sys.executable, "-m", "benchmarks.serving.peers.chronos_with_mosec"]
        for tuning in TUNINGS[: 2 if len(requests) == 1 else None]:
            with running([*program, *tuning], probe=as_body(requests[:1], "")) as server:
                rate, theirs = timed(f"{server.url}/forecast", body)
            check_alike(answers["pretrained"], theirs)
            rates["peer"] = max(rates.get("peer", 0), rate)
    variables = len(checkpoint.manifest.layout.variables)
    shape = {"ids": arguments.ids, "variables": variables, "rows": arguments.rows}
    figures = {name: rate * len(requests) for name, rate in rates.items()}
    saved.save("chronos", checkpoint.name, shape | figures)


if __name__ == "__main__":
    main()
