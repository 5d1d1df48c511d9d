"""Score both presets, their members, the untrained model and Chronos-2 on the same test origins.

python -m benchmarks.accuracy DATA_FOLDER [TABLE ...] [--only STAGE]

Each result is saved as it comes and is not computed again. Delete the results file to start afresh.
Two processes share the work out, but `forecast_seconds` needs the machine to itself.
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from benchmarks.accuracy import scoring
from benchmarks.accuracy.summary import RESULTS, beside_chronos, load
from benchmarks.accuracy.tables import EVERY_TASK, TASKS

CACHE = Path(__file__).parents[1] / "cache"
STAGES = ("default", "fast", "chronos2", "untrained", "forecast_seconds")


def measure(stage: str, name: str, data: Path) -> dict:
    if stage == "default":
        return scoring.score_ours(name, data, CACHE / "models")
    if stage == "fast":
        return {stage: scoring.score_fast(name, data, CACHE / "models")}
    if stage == "forecast_seconds":
        return {stage: scoring.time_forecasts(name, data, CACHE / "models")}
    return {
        stage: (scoring.score_chronos if stage == "chronos2" else scoring.score_untrained)(
            name, data
        )
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(EVERY_TASK))
    parser.add_argument("--only", choices=STAGES, action="append")
    arguments = parser.parse_args()
    for stage in arguments.only or STAGES:
        for name in (each for each in arguments.tables if stage in STAGES[:2] or each in TASKS):
            with suppress(Timeout), FileLock(CACHE / ".locks" / f"{stage}-{name}", timeout=0):
                if stage not in load().get(name, {}):
                    found = measure(stage, name, arguments.data)
                    with FileLock(CACHE / ".locks" / "results"):
                        results = load()
                        results[name] = results.get(name, {}) | found
                        (draft := RESULTS.with_suffix(".draft")).write_text(
                            json.dumps(results, indent=1) + "\n"
                        )
                        draft.replace(RESULTS)
    print(beside_chronos(load()))


if __name__ == "__main__":
    main()
