"""The tables that are disturbed: three of the accuracy benchmark's, and five of other kinds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import scoring as accuracy
from benchmarks.accuracy.tables import TASKS
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.evaluation.origins import WindowSet, origins_between, thin
from cvaformer.model import Forecaster
from cvaformer.model.pipeline import Pipeline
from cvaformer.training.combine.remembering import Remembering

SHARED = ("Tetouan", "ETTh1", "Illness")
OWN = {  # file, horizon, known variables, share of the times that train
    "M3 Monthly": ("bench/m3_monthly_{}.csv.gz", 18, (), None),
    "Prices": (
        "tasks/epf_de.csv.gz",
        24,
        ("Wind power forecast", "Ampirion zonal load forecast"),
        0.8,
    ),
    "Victoria": ("tasks/victoria.csv.gz", 24, ("Temperature", "Holiday"), 17544 / 26304),  # to 2013
    "Pasta": ("tasks/pasta.csv.gz", 28, (), 0.8),
    "Meter": ("tetouan_hourly.csv", 24, (), 0.8),
}
MOST_TOKENS = 1500
DEAREST_TOKENS, FEWEST_WINDOWS = 5000, 20  # of a model that holds Chronos-2


def read(name: str, data: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to train on, and all the rows."""
    if name in SHARED:
        whole = TASKS[name].read(data)
        return TASKS[name].past(whole), whole
    file, _, _, share = OWN[name]
    if share is None:
        past, future = (pd.read_csv(data / file.format(part)) for part in ("train", "test"))
        return past, pd.concat([past, future])
    frame = pd.read_csv(data / file).drop(columns=["promo", "brand"], errors="ignore")
    if name == "Meter":
        frame = frame[["timestamp"]].assign(reading=frame["zone_1"].cumsum())
    order, times = frame["time" if "time" in frame else frame.columns[0]].factorize()
    return frame[order < round(share * len(times))], frame


def model_and_windows(
    name: str, preset: str, data: Path, models: Path
) -> tuple[Forecaster, WindowSet]:
    """The model, which is trained if need be, and windows from rows that it never saw."""
    (past, whole), model = read(name, data), accuracy.model_name(name, preset)
    horizon, known = (TASKS[name].horizon, ()) if name in SHARED else OWN[name][1:3]
    forecaster = accuracy.latest_trained(model, models) or accuracy.train_as(
        name, past, horizon, known, preset, models
    )
    table = forecaster.read(whole)
    cutter, starts = WindowCutter(table, forecaster.layout), table.bounds[:-1]
    seen = starts + np.diff(forecaster.read(past).bounds)
    origins = origins_between(cutter, seen, table.bounds[1:], forecaster.layout.min_history)
    most = max(200, MOST_TOKENS // len(table.variables))
    most = min(most, max(FEWEST_WINDOWS, DEAREST_TOKENS // forecaster.ensemble.cost(set())))
    # Each disturbance scores the clean windows again.
    members = {kind: Remembering(each) for kind, each in forecaster.ensemble.members.items()}
    ensemble = replace(forecaster.ensemble, members=members)
    forecaster.pipeline = Pipeline(ensemble, forecaster.checkpoint.manifest.familiar_ranges())
    return forecaster, WindowSet(cutter, thin(origins, most), error_scales(cutter, seen))
