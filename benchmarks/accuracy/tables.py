"""The benchmark's tables and the test origins that every forecaster shares."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cvaformer.data.table import Table

DECILES = tuple(level / 10 for level in range(1, 10))


@dataclass(frozen=True)
class Task:
    """Every series of a file has a row for each step, and is tested on its last rows."""

    file: str
    horizon: int
    stride: int | None = None  # rows between origins, which then spread over the last fifth
    windows: int = 1  # without a stride: how many lie end to end at the end of each series
    known: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()  # columns
    frequency: str | None = None  # of a file that has to be put on a grid
    split: tuple[int, int, int] | None = None  # where the standard parts end

    def read(self, folder: Path) -> pd.DataFrame:
        """With Weather's -9999 as missing for everyone."""
        if self.frequency is None:
            return pd.read_csv(folder / self.file).drop(columns=list(self.unused))
        frame = pd.read_csv(folder / self.file, index_col=0, parse_dates=True)
        frame = frame[~frame.index.duplicated()].asfreq(self.frequency).replace(-9999, np.nan)
        return frame[: self.split[-1]] if self.split else frame

    def test_rows(self, whole: pd.DataFrame) -> int:
        if self.split:
            return self.split[2] - self.split[1]
        return int(len(whole) * 0.2) if self.stride else self.windows * self.horizon

    def past(self, whole: pd.DataFrame) -> pd.DataFrame:
        """The rows to train on."""
        return whole[_by_series(whole).cumcount(ascending=False) >= self.test_rows(whole)]

    def origins(self, whole: pd.DataFrame, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The last row before each test window, and the end of each series' scaling rows.

        Both are rows of `table`, which lacks the empty rows at either end of a series.
        """
        values = whole.select_dtypes("number").drop(columns=["id", "step"], errors="ignore")
        filled = values.notna().any(axis=1).groupby(_by_series(whole).ngroup()).cummax()
        lengths = filled.groupby(_names(whole)).sum()[list(table.ids or [""])].to_numpy()
        starts, ends = table.bounds[:-1], table.bounds[1:]
        first = starts + lengths - self.test_rows(whole)
        ahead = np.arange(0, self.test_rows(whole) - self.horizon + 1, self.stride or self.horizon)
        origins = first[:, None] + ahead - 1
        usable = (origins >= starts[:, None]) & (origins < ends[:, None] - 1)
        # The standard tables are scaled by their training rows, which end before validation.
        scaled = self.split[0] if self.split else int(len(whole) * 0.7)
        return origins[usable], np.array([scaled]) if self.frequency else first.clip(starts, ends)


def _names(whole: pd.DataFrame) -> np.ndarray:
    return whole["id"].astype(str).to_numpy() if "id" in whole else np.full(len(whole), "")


def _by_series(whole: pd.DataFrame):
    return whole.groupby(_names(whole))


ETTH = (8640, 11520, 14400)
TASKS = {
    "Tetouan": Task("tetouan_hourly.csv", 24, 35, frequency="h"),
    "ETTh1": Task("bench/ETTh1.csv.gz", 96, 55, frequency="h", split=ETTH),
    "ETTh2": Task("bench/ETTh2.csv.gz", 96, 55, frequency="h", split=ETTH),
    "ETTm1": Task("bench/ETTm1.csv.gz", 96, 227, frequency="15min", split=(34560, 46080, 57600)),
    "Illness": Task("bench/national_illness.csv.gz", 12, 3, frequency="W-TUE"),
    "Exchange": Task("bench/exchange_rate.csv.gz", 30, 29, frequency="D"),
    "Weather": Task("bench/weather.csv.gz", 96, 209, frequency="10min"),
    "Solar": Task("bench/solar_partial_last10608rows.csv.gz", 144, 40, frequency="10min"),
    "epf_de": Task(
        "tasks/epf_de.csv.gz",
        24,
        windows=20,
        known=("Wind power forecast", "Ampirion zonal load forecast"),
    ),
    "epf_np": Task(
        "tasks/epf_np.csv.gz", 24, windows=20, known=("Grid load forecast", "Wind power forecast")
    ),
    "gefcom14": Task("tasks/gefcom14.csv.gz", 168, windows=20, known=("airtemperature",)),
    "victoria": Task("tasks/victoria.csv.gz", 24, 103, known=("Temperature", "Holiday")),
    "hospital": Task("tasks/hospital.csv.gz", 12, windows=4),
    "car_parts": Task("tasks/car_parts.csv.gz", 12),
    "pasta": Task("tasks/pasta.csv.gz", 28, known=("promo",), unused=("brand",)),
    "l2c_hourly": Task("tasks/l2c_hourly.csv.gz", 24, windows=20),
    "us_births": Task("tasks/us_births.csv.gz", 30, 29),
    "tourism_monthly": Task("tasks/tourism_monthly.csv.gz", 24),
}
# fev-bench's task on this file has other windows, and no promotions.
FEV_ONLY = {"pasta_fev": Task("tasks/pasta.csv.gz", 28, windows=10, unused=("brand", "promo"))}
EVERY_TASK = TASKS | FEV_ONLY
