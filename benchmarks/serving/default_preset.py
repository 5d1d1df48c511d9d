"""HTTP throughput beside the engine's, for requests with quantiles and a time on every row.

python -m benchmarks.serving.default_preset NAME [--models DIR]
"""

from benchmarks import saved
from benchmarks.serving import subject
from benchmarks.serving.compare import PRECISIONS, engine_alone
from benchmarks.serving.measure import CROWD, measure
from benchmarks.serving.processes import our_command
from cvaformer.data.time.stamps import format_times
from cvaformer.service.registry.example import example_request


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=6)
    arguments = parser.parse_args()

    with subject.alone_in_a_store(arguments.models, arguments.model) as (store, checkpoint):
        request = example_request(checkpoint) | {"quantiles": [0.1, 0.5, 0.9]}
        rows = len(next(iter(request["history"].values())))
        request["timestamps"] = format_times(subject.times_of(checkpoint, request)[:rows])
        del request["end"]
        for precision in PRECISIONS:
            command = our_command(store.root, "--device", "cpu", "--precision", precision)
            http = measure(command, checkpoint, request, precision, (1, CROWD), arguments.seconds)
            engine = engine_alone(checkpoint, precision, arguments.seconds)
            saved.save("default preset", precision, {"http": http, "engine": engine, "rows": rows})


if __name__ == "__main__":
    main()
