"""Score the default model, the baselines and Chronos-2 on the same test origins.

python -m benchmarks.accuracy DATA_FOLDER [TABLE ...]

Each result is saved as it comes and is not computed again. Delete the results file to start afresh.
"""

import argparse
import json
from pathlib import Path

from benchmarks.accuracy.scoring import score_chronos, score_ours, time_forecasts
from benchmarks.accuracy.summary import RESULTS, beside_chronos, load
from benchmarks.accuracy.tables import COMPETITIONS, TASKS

CACHE = Path(__file__).parents[1] / "cache"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=[*TASKS, *COMPETITIONS])
    arguments = parser.parse_args()
    results = load()

    def save(name: str, found: dict) -> None:
        results[name] = results.get(name, {}) | found
        RESULTS.parent.mkdir(exist_ok=True)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")

    for name in arguments.tables:
        if "cvaformer" not in results.get(name, {}):
            save(name, score_ours(name, arguments.data, CACHE / "models"))
    for name in arguments.tables:
        if name in TASKS and "chronos2" not in results[name]:
            save(name, {"chronos2": score_chronos(name, arguments.data, CACHE / "chronos2")})
    for name in arguments.tables:
        if "forecast_seconds" not in results[name]:
            save(name, {"forecast_seconds": time_forecasts(name, arguments.data, CACHE / "models")})
    print(beside_chronos(results))


if __name__ == "__main__":
    main()
