"""Disturb the test windows of real tables, and print error and cover beside the clean run.

python -m benchmarks.robustness DATA_FOLDER [TABLE ...] [--preset fast]

Models are trained once, and shared with benchmarks.accuracy.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.__main__ import CACHE
from benchmarks.accuracy.scoring import train_as
from benchmarks.robustness.disturbances import DISTURBANCES
from benchmarks.robustness.scoring import disturbed
from benchmarks.robustness.summary import RESULTS, TABLES, load
from benchmarks.robustness.tables import OWN, SHARED, model_and_windows, read
from cvaformer.data.options import TableOptions
from cvaformer.evaluation.origins import WindowSet
from cvaformer.model import Forecaster

HEAT_WAVE = "2014-01-14"


def trained_on_a_wild_cell(name: str, data: Path, clean: Forecaster, test: WindowSet) -> dict:
    """The same training, with one old value of the first variable 1,000 times too large."""
    past, horizon = read(name, data)[0], clean.layout.horizon
    dirty, preset = past.copy(), clean.checkpoint.manifest.recipe["preset"]
    dirty.iloc[len(past) // 3, 0] *= 1000
    with tempfile.TemporaryDirectory() as models:
        both = clean, train_as(name, dirty, horizon, (), preset, Path(models))
        real = [disturbed(each, test, DISTURBANCES["Clean"])["mae"] for each in both]
    stored = [each.checkpoint.manifest.scores.forecasters["model"].mae for each in both]
    return {"stored": stored[1] / stored[0], "real": real[1] / real[0]}


def heat_wave(data: Path, forecaster: Forecaster) -> dict:
    _, whole = read("Victoria", data)
    eve = pd.Timestamp(HEAT_WAVE) - pd.Timedelta(days=1)
    frame = forecaster.forecast(whole, options=TableOptions(until=f"{eve:%Y-%m-%d}"))
    actual = whole["Demand"][whole["Time"].str.startswith(HEAT_WAVE)]
    return {"forecast": frame["forecast"].max(), "actual": actual.max()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=[*SHARED, *OWN])
    parser.add_argument("--preset", choices=["default", "fast"], default="default")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.tables:
        forecaster, test = model_and_windows(
            name, arguments.preset, arguments.data, CACHE / "models"
        )
        found = {title: disturbed(forecaster, test, each) for title, each in DISTURBANCES.items()}
        if name == "Illness":
            found["wild_cell"] = trained_on_a_wild_cell(name, arguments.data, forecaster, test)
        if name == "Victoria":
            found["heat_wave"] = heat_wave(arguments.data, forecaster)
        RESULTS.write_text(
            json.dumps(load() | {f"{name}, `{arguments.preset}`": found}, indent=1) + "\n"
        )
    print("\n\n".join(write(load()) for write in TABLES.values()))


if __name__ == "__main__":
    main()
