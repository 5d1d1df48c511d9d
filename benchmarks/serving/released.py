"""Time a model of the preset `fast` beside release 0.1.0's default, on the same table.

python -m benchmarks.serving.released NAME RELEASE RELEASE_MODELS [--models DIR]

RELEASE is that release's `cvaformer` program. RELEASE_MODELS holds only the model that it trained.
"""

from pathlib import Path

from benchmarks import saved
from benchmarks.serving import subject
from benchmarks.serving.measure import CROWD, Entrant, measure
from benchmarks.serving.processes import our_command
from cvaformer.service.registry.example import example_request


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("release_models", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    with subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint):
        commands = {
            "now": our_command(store.root),
            "released": [
                arguments.release,
                "serve",
                "--models",
                arguments.release_models,
                "--port",
            ],
        }
        request = example_request(checkpoint) | {"model": None, "version": None, "include": []}
        entrants = {name: Entrant(line, request, (1, CROWD)) for name, line in commands.items()}
        found = measure(entrants, arguments.rounds, lambda answer: "forecast" in answer)
    for name, figures in found.items():
        saved.save("released", name, figures)


if __name__ == "__main__":
    main()
