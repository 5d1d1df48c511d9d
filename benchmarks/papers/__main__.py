"""Run the protocols of the CVAformer and SE-LLM papers.

A run with a result is skipped, and a killed one resumes. Start the same command twice, and the two
processes share the runs out.
"""

import argparse
import time
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import Timeout

from benchmarks.papers import results
from benchmarks.papers.files import TABLES
from benchmarks.papers.runs import RUNS, Run
from cvaformer.data.errors import InputError, NotFoundError

CACHE = Path(__file__).parents[1] / "cache" / "papers"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder of the standard files")
    add("patterns", nargs="*", help="run names, or patterns such as 'sellm/*', in the order to run")
    add("--all", action="store_true", help="let patterns match beyond the standard list")
    add("--list", action="store_true", help="print the runs and whether each is done")
    add("--budget", type=int, default=1, metavar="N", help="multiply every budget by N")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--results", type=Path, default=results.FOLDER)
    add("--cache", type=Path, default=CACHE)
    arguments = parser.parse_intermixed_args(argv)
    if arguments.budget < 1:
        parser.error("--budget must be 1 or more.")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder. Name the data's folder before any run.")
    try:
        runs = select(arguments.patterns or ["*"], arguments.all)
        if arguments.list:
            for run in runs:
                done = results.is_done(arguments.results, run, arguments.budget)
                print(run.name, "done" if done else "to do")
            return
        measure_all(runs, arguments)
    except InputError as error:
        parser.error(str(error))


def select(patterns: list[str], beyond_standard: bool) -> list[Run]:
    chosen = {}
    for pattern in patterns:
        found = {
            name: run
            for name, run in RUNS.items()
            if name == pattern or (fnmatchcase(name, pattern) and (run.standard or beyond_standard))
        }
        if not found:
            raise InputError(f"No run matches {pattern!r}. See --list, and --list --all.")
        chosen |= found
    return list(chosen.values())


def measure_all(runs: list[Run], arguments: argparse.Namespace) -> None:
    from benchmarks.papers import long_term, short_term
    from benchmarks.papers.bench import Bench
    from cvaformer.model.engines.torch_engine import torch_device

    bench = Bench(arguments.data, arguments.cache, arguments.budget, torch_device(arguments.device))
    for run in runs:
        try:
            with bench.lock(run.name).acquire(blocking=False):
                if results.is_done(arguments.results, run, bench.multiple):
                    continue
                print(run.name, flush=True)
                started = time.process_time()
                found = (long_term if run.target in TABLES else short_term).measure(bench, run)
                results.save(arguments.results, run, found)
                minutes = (time.process_time() - started) / 60
                print(f"{run.name} took {minutes:.1f} core-minutes: {found['scores']}", flush=True)
        except Timeout:
            print(f"{run.name} is running in another process.", flush=True)
        except NotFoundError as error:
            print(f"{run.name} is not run: {error}", flush=True)


if __name__ == "__main__":
    main()
