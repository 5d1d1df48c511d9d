"""Time the table reader beside pandas.read_csv with dates parsed.

python benchmarks/reading.py [--rows 1000000] [--columns 20]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from cvaformer.data.reading import read_table

IDS = 10_000


def write_tables(folder: Path, rows: int, columns: int) -> dict[Path, dict[str, Any]]:
    """Write the same values in three layouts, and return what pandas must be told about each."""
    values = np.random.default_rng(0).normal(100, 20, (columns, rows)).round(3)
    readings = {f"v{place}": column for place, column in enumerate(values)}
    minutes = pa.array(pd.date_range("2020-01-01", periods=rows, freq="min", unit="s"))
    unquoted = csv.WriteOptions(quoting_style="none")

    wide = folder / "wide.csv"
    csv.write_csv(pa.table({"time": minutes, **readings}), wide, unquoted)

    long = folder / "long.csv"
    day, series = np.divmod(np.arange(rows), IDS)
    ids = np.strings.add("item", series.astype(str))
    days = np.datetime64("2020-01-01") + day.astype("timedelta64[D]")
    csv.write_csv(pa.table({"id": ids, "time": days, **readings}), long, unquoted)

    european, day_first = folder / "european.csv", "%d/%m/%Y %H:%M"
    stamps = compute.strftime(minutes, day_first)
    csv.write_csv(pa.table({"time": stamps, **readings}), european, unquoted)
    european.write_bytes(european.read_bytes().translate(bytes.maketrans(b",.", b";,")))
    return {wide: {}, long: {}, european: {"sep": ";", "decimal": ",", "date_format": day_first}}


def best_times(read: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The least wall time and the least CPU time, in seconds."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        read()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    walls, cpus = zip(*runs, strict=True)
    return min(walls), min(cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the table reader beside pandas.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    print("| Table | read_table | pandas.read_csv | Ratio | Ratio of CPU time |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for path, hints in write_tables(Path(folder), arguments.rows, arguments.columns).items():
            ours = best_times(partial(read_table, path), arguments.repeats)
            theirs = best_times(
                partial(pd.read_csv, path, parse_dates=["time"], **hints), arguments.repeats
            )
            print(
                f"| {path.stem} | {ours[0]:.2f} s | {theirs[0]:.2f} s "
                f"| {ours[0] / theirs[0]:.2f} | {ours[1] / theirs[1]:.2f} |"
            )


if __name__ == "__main__":
    main()
