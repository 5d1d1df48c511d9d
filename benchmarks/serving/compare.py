"""Time us beside other ways to serve a checkpoint, with wrk and the same request.

python -m benchmarks.serving.compare NAME [--models DIR] [--only WORD ...]

It needs wrk and `pip install --group benchmark`. Each peer is run with several settings, and
keeps its best figure for each number of callers.
"""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from benchmarks import saved
from benchmarks.serving import machine, subject
from benchmarks.serving.measure import CROWD, Figures, measure
from benchmarks.serving.processes import our_command
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import usable_cores
from cvaformer.service.registry.example import example_request

PEERS = {"mosec": "with_mosec", "LitServe": "with_litserve"}
CALLERS = (1, 8, CROWD)


class Tuning(NamedTuple):
    workers: int
    batch: int
    patience_ms: int


# A lone caller is best served with no batching, and a crowd by batches that it can fill.
UNBATCHED = Tuning(1, 1, 0)
TUNINGS = {
    UNBATCHED: (1,),
    Tuning(1, 32, 2): CALLERS,
    Tuning(1, CROWD, 10): (CROWD,),
    Tuning(usable_cores(), max(2, CROWD // usable_cores()), 10): (CROWD,),
}


def ours(checkpoint: Checkpoint, flags: tuple[str, ...], seconds: int, **fields: Any) -> Figures:
    command = our_command(checkpoint.folder.parents[1], "--device", "cpu", *flags)
    return measure(command, checkpoint, example_request(checkpoint) | fields, CALLERS, seconds)


def peer(
    checkpoint: Checkpoint,
    module: str,
    around: str,
    tunings: Mapping[Tuning, tuple[int, ...]],
    seconds: int,
) -> Figures:
    program = [
        sys.executable,
        "-m",
        f"benchmarks.serving.peers.{module}",
        checkpoint.folder,
        around,
    ]
    request = example_request(checkpoint)
    best: Figures = {"loads": {}}
    for tuning, callers in tunings.items():
        figures = measure([*program, *tuning], checkpoint, request, callers, seconds)
        print(f"  {tuning}: {figures['loads']}", flush=True)
        for count, load in figures.pop("loads").items():
            if count not in best["loads"] or _is_better(load, best["loads"][count], int(count)):
                best["loads"][count] = load | {"tuning": tuning._asdict()}
                best |= figures if int(count) == CROWD else {}
    return best


def _is_better(load: Figures, other: Figures, callers: int) -> bool:
    if callers == 1:
        return load["median_ms"] < other["median_ms"]
    return load["per_second"] > other["per_second"]


def engine_alone(checkpoint: Checkpoint, seconds: int) -> Figures:
    forecaster = Forecaster(checkpoint, "cpu")
    one = 1000 * subject.engine_seconds(forecaster, 1, seconds / 3)
    crowd = subject.engine_capacity(forecaster, seconds / 4)
    return {"loads": {"1": {"median_ms": one}, str(CROWD): {"per_second": crowd}}}


def entries(checkpoint: Checkpoint) -> dict[str, Callable[[int], Figures]]:
    found: dict[str, Callable[[int], Figures]] = {
        "Our engine alone": partial(engine_alone, checkpoint),
        "cvaformer": partial(ours, checkpoint, ()),
        "cvaformer, scoring each forecast live": partial(ours, checkpoint, (), id="tracked"),
        "cvaformer with `--precision exact`": partial(ours, checkpoint, ("--precision", "exact")),
    }
    for around in ("our engine", "torch"):
        for name, module in PEERS.items():
            found[f"{name} around {around}"] = partial(peer, checkpoint, module, around, TUNINGS)
    plain = {UNBATCHED: (1, CROWD)}
    found["FastAPI around torch"] = partial(peer, checkpoint, "plain_fastapi", "torch", plain)
    return found


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=5, help="with the most callers, at least")
    parser.add_argument("--only", nargs="+", default=[""], help="such as mosec or machine")
    arguments = parser.parse_args()

    def wanted(name: str) -> bool:
        return any(word in name for word in arguments.only)

    with subject.alone_in_a_store(arguments.models, arguments.model) as (_, checkpoint):
        for name, run in entries(checkpoint).items():
            if wanted(name):
                saved.save("compare", name, run(arguments.seconds))
        if wanted("machine"):
            saved.save("machine", "limits", machine.limits())
            saved.save("machine", "window", machine.needs(checkpoint))


if __name__ == "__main__":
    main()
