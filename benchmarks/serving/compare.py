"""Time us beside other ways to serve a checkpoint, with wrk and the same request.

python -m benchmarks.serving.compare NAME [--models DIR] [--only WORD ...]

It needs wrk and `pip install --group benchmark`. Each peer is run with several settings, and
keeps its best figure for each number of callers.
"""

import sys
from collections.abc import Mapping
from typing import NamedTuple

from benchmarks import saved
from benchmarks.serving import machine, subject
from benchmarks.serving.measure import CROWD, Entrant, Figures, measure
from benchmarks.serving.processes import our_command
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import usable_cores
from cvaformer.service.registry.example import example_request

MODULES = {"mosec": "with_mosec", "LitServe": "with_litserve", "FastAPI": "plain_fastapi"}
BATCHING = ("mosec", "LitServe")
TOLERANCE = 0.05  # of a variable's deviation, from its exact forecast
CALLERS = (1, 8, CROWD)


class Tuning(NamedTuple):
    workers: int
    batch: int
    patience_ms: int


# A lone caller is best served with no batching, and a crowd by batches that it can fill.
UNBATCHED = Tuning(1, 1, 0)
TUNINGS = {
    UNBATCHED: (1,),
    Tuning(1, 32, 2): (8, CROWD),
    Tuning(usable_cores(), max(2, CROWD // usable_cores()), 10): (CROWD,),
}


def entrants(checkpoint: Checkpoint) -> dict[tuple[str, Tuning | None], Entrant]:
    ours = our_command(checkpoint.folder.parents[1], "--device", "cpu")
    exact = our_command(checkpoint.folder.parents[1], "--device", "cpu", "--precision", "exact")
    request = example_request(checkpoint)
    found: dict[tuple[str, Tuning | None], Entrant] = {
        ("cvaformer", None): Entrant(ours, request, CALLERS),
        ("cvaformer, scoring live", None): Entrant(ours, request | {"id": "a"}, (1, CROWD)),
        ("cvaformer, `--precision exact`", None): Entrant(exact, request, (1, CROWD)),
    }
    peers = [(name, around, TUNINGS) for around in ("our engine", "torch") for name in BATCHING]
    for name, around, tunings in [*peers, ("FastAPI", "torch", {UNBATCHED: (1,)})]:
        program = [sys.executable, "-m", f"benchmarks.serving.peers.{MODULES[name]}"]
        for tuning, callers in tunings.items():
            command = [*program, checkpoint.folder, around, *tuning]
            found[f"{name} around {around}", tuning] = Entrant(command, request, callers)
    return found


def best_of(tried: Mapping[Tuning | None, Figures]) -> Figures:
    best: Figures = {"loads": {}}
    for tuning, figures in tried.items():
        for count, load in figures.pop("loads").items():
            if count not in best["loads"] or _is_better(load, best["loads"][count], int(count)):
                best["loads"][count] = load | {"tuning": tuning and tuning._asdict()}
                best |= figures if int(count) == CROWD or "mb" not in best else {}
    return best


def _is_better(load: Figures, other: Figures, callers: int) -> bool:
    if callers == 1:
        return load["median_ms"] < other["median_ms"]
    return load["per_second"] > other["per_second"]


def engine_alone(checkpoint: Checkpoint) -> Figures:
    forecaster = Forecaster(checkpoint, "cpu")
    one = 1000 * subject.engine_seconds(forecaster, 1, 2)
    crowd = subject.engine_capacity(forecaster, 3)
    return {"loads": {"1": {"median_ms": one}, str(CROWD): {"per_second": crowd}}}


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[""], help="such as cvaformer or mosec")
    arguments = parser.parse_args()

    with subject.alone_in_a_store(arguments.models, arguments.model) as (_, checkpoint):
        request = example_request(checkpoint)
        expected = subject.in_process(Forecaster(checkpoint, "cpu", precision="exact"), request)
        chosen = {
            key: entrant
            for key, entrant in entrants(checkpoint).items()
            if any(word in key[0] for word in arguments.only)
        }
        found = measure(
            chosen,
            arguments.rounds,
            lambda answer: subject.deviations_between(answer, expected, request) < TOLERANCE,
        )
        saved.save("compare", "Our engine alone", engine_alone(checkpoint))
        for name in dict.fromkeys(name for name, _ in found):
            tried = {tuning: each for (own, tuning), each in found.items() if own == name}
            saved.save("compare", name, best_of(tried))
        saved.save("machine", "limits", machine.limits())
        saved.save("machine", "window", machine.needs(checkpoint))


if __name__ == "__main__":
    main()
