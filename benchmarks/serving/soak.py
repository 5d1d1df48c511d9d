"""Many mixed requests while versions are swapped. Every answer is checked, and memory is watched.

python -m benchmarks.serving.soak NAME [--models DIR] [--requests 100000] [--swaps 20]

Even versions are the checkpoint with its intervals doubled, so a wrong version shows in an answer.
"""

import itertools
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import httpx
import numpy as np

from benchmarks.serving import subject
from benchmarks.serving.processes import our_command, running
from benchmarks.serving.traffic import Traffic, WrongAnswerError
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.checkpoint import MANIFEST, Checkpoint, seal
from cvaformer.model.checkpoints.store import ModelStore

CALLERS = 32
MOST_GROWTH = 1.1
SWAP_SECONDS = 60


@dataclass(frozen=True)
class Soak:
    sent: Counter[str]  # by kind
    failures: Counter[str]
    server_errors: float
    megabytes: list[float]  # after each swap's share of the requests
    series: list[int]  # of metrics, at the same times

    @property
    def growth(self) -> float:
        """The last quarter's memory over the second's. The first is the warm-up."""
        quarters = np.array_split(self.megabytes, 4)
        return float(np.median(quarters[3]) / np.median(quarters[1]))


def soak(models: Path, model: str, requests: int, swaps: int, *flags: object) -> Soak:
    with (
        subject.alone_in_a_store(models, model) as (store, first),
        running(our_command(store.root, "--device", "cpu", *flags)) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(CALLERS) as pool,
    ):
        variants = [first, _publish_next(store, first)]
        traffic = Traffic(http.base_url.netloc.decode(), [Forecaster(v, "cpu") for v in variants])
        outcomes: Counter[tuple[bool, str]] = Counter()
        megabytes, series = [], []
        for swap, share in enumerate(np.array_split(np.arange(1, requests + 1), swaps)):
            version = 2 if swap == 0 else _publish_next(store, first).version
            numbers = iter(share.tolist())
            callers = [pool.submit(_call, traffic, numbers) for _ in range(CALLERS)]
            store.promote(first.name, version)
            outcomes.update(itertools.chain.from_iterable(each.result() for each in callers))
            _wait_for_swap(http, first.name, version)
            if version > 3:
                shutil.rmtree(store.folder(first.name) / str(version - 2))
            samples = [line for line in http.get("/metrics").text.splitlines() if line[0] != "#"]
            megabytes.append(server.megabytes())
            series.append(len(samples))
    return Soak(
        sent=Counter({what: count for (good, what), count in outcomes.items() if good}),
        failures=Counter({what: count for (good, what), count in outcomes.items() if not good}),
        server_errors=sum(float(line.split()[-1]) for line in samples if 'status="5' in line),
        megabytes=megabytes,
        series=series,
    )


def _call(traffic: Traffic, numbers: Iterator[int]) -> list[tuple[bool, str]]:
    outcomes = []
    with closing(traffic.connect()) as connection:
        for number in numbers:
            try:
                outcomes.append((True, traffic.send(connection, number)))
            except (WrongAnswerError, HTTPException, OSError) as error:
                outcomes.append((False, repr(error)))
                connection.close()
    return outcomes


def _publish_next(store: ModelStore, first: Checkpoint) -> Checkpoint:
    stretch = 2 if store.versions(first.name)[-1] % 2 else 1
    calibration = first.manifest.calibration
    stretched = {"by_target": tuple(stretch * each for each in calibration.by_target)}

    def write(folder: Path) -> None:
        subject.copy_files(first, folder)
        (folder / MANIFEST).unlink()
        change = {"calibration": calibration.model_copy(update=stretched)}
        seal(folder, first.manifest.model_copy(update=change))

    return store.publish(first.name, write)


def _wait_for_swap(http: httpx.Client, name: str, version: int) -> None:
    give_up_at = time.monotonic() + SWAP_SECONDS
    while http.get(f"/models/{name}").json()["version"] != version:
        if time.monotonic() > give_up_at:
            raise TimeoutError(f"Version {version} was never served.")
        time.sleep(0.05)


def main() -> None:
    parser = subject.parser_for(__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--swaps", type=int, default=20, help="at least 4")
    arguments = parser.parse_args()
    started = time.perf_counter()
    result = soak(arguments.models, arguments.model, arguments.requests, arguments.swaps)
    print(f"Answered as expected, in {time.perf_counter() - started:.0f} s: {dict(result.sent)}")
    print(f"Wrong or unanswered: {dict(result.failures) or 0}. 5xx: {result.server_errors:.0f}.")
    print("MB after each swap:", *(f"{each:.0f}" for each in result.megabytes))
    print("Metric series after each swap:", *result.series)
    print(f"Memory in the last quarter is {result.growth:.2f} times that in the second.")
    if result.failures or result.server_errors or result.growth > MOST_GROWTH:
        sys.exit("The service did not hold up.")


if __name__ == "__main__":
    main()
