"""The benchmark's tables and the test origins that every forecaster shares."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

DECILES = tuple(level / 10 for level in range(1, 10))


@dataclass(frozen=True)
class Task:
    file: str
    frequency: str
    horizon: int
    stride: int  # rows between origins: gives 50 or more, at many times of day
    split: tuple[int, int, int] | None = None  # where each part ends; default 70%, 80%, 100%

    def read(self, folder: Path) -> pd.DataFrame:
        """The table on a regular grid, with Weather's -9999 as missing for everyone."""
        frame = pd.read_csv(folder / self.file, index_col=0, parse_dates=True)
        return frame[~frame.index.duplicated()].asfreq(self.frequency).replace(-9999, np.nan)

    def ends(self, rows: int) -> tuple[int, int, int]:
        return self.split or (int(rows * 0.7), rows - int(rows * 0.2), rows)

    def origins(self, rows: int) -> range:
        """The first forecast row of each test window."""
        _, start, stop = self.ends(rows)
        return range(start, stop - self.horizon + 1, self.stride)


TASKS = {
    "Tetouan": Task("tetouan_hourly.csv", "h", 24, 35),
    "ETTh1": Task("bench/ETTh1.csv.gz", "h", 96, 55, (8640, 11520, 14400)),
    "ETTh2": Task("bench/ETTh2.csv.gz", "h", 96, 55, (8640, 11520, 14400)),
    "ETTm1": Task("bench/ETTm1.csv.gz", "15min", 96, 227, (34560, 46080, 57600)),
    "Illness": Task("bench/national_illness.csv.gz", "W-TUE", 12, 3),
    "Exchange": Task("bench/exchange_rate.csv.gz", "D", 30, 29),
    "Weather": Task("bench/weather.csv.gz", "10min", 96, 209),
    "Solar": Task("bench/solar_partial_last10608rows.csv.gz", "10min", 144, 40),
}

# Many-id tables, scored on their competitions' test files: (file stem, horizon).
COMPETITIONS = {"M4 Hourly": ("bench/m4_hourly", 48), "M3 Monthly": ("bench/m3_monthly", 18)}
