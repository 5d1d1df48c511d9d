"""Time a model of the preset `fast` beside release 0.1.0's default, on the same table.

python -m benchmarks.serving.released NAME RELEASE RELEASE_MODELS [--models DIR]

RELEASE is that release's `cvaformer` program. RELEASE_MODELS holds only the model that it trained.
"""

from pathlib import Path

import httpx
import orjson

from benchmarks import saved
from benchmarks.serving import subject, wrk
from benchmarks.serving.measure import CROWD
from benchmarks.serving.processes import our_command, running
from cvaformer.service.registry.example import example_request


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("release_models", type=Path)
    parser.add_argument("--seconds", type=int, default=8)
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
        for name, command in commands.items():
            with running(command) as server:
                url, body = f"{server.url}/forecast", orjson.dumps(request)
                httpx.post(url, json=request, trust_env=False).raise_for_status()
                lone = wrk.post(url, body, callers=1, seconds=2)
                crowd = wrk.post(url, body, callers=CROWD, seconds=arguments.seconds)
            saved.save("released", name, {"median_ms": lone.median_ms, "per_second": crowd.goodput})


if __name__ == "__main__":
    main()
