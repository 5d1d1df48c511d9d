"""The standard files, read as the papers read them: every row as it stands, nothing cleaned."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import NotFoundError
from cvaformer.data.table import Table
from cvaformer.data.time.frequency import Frequency


@dataclass(frozen=True)
class TableFile:
    name: str
    frequency: str
    ends: tuple[int, int, int] | None = None  # of the training, validation and test rows

    def split(self, rows: int) -> tuple[int, int, int]:
        return self.ends or (int(rows * 0.7), rows - int(rows * 0.2), rows)


TABLES = {
    "ETTh1": TableFile("ETTh1.csv", "h", (8640, 11520, 14400)),
    "ETTh2": TableFile("ETTh2.csv", "h", (8640, 11520, 14400)),
    "ETTm1": TableFile("ETTm1.csv", "15min", (34560, 46080, 57600)),
    "ETTm2": TableFile("ETTm2.csv", "15min", (34560, 46080, 57600)),
    "Weather": TableFile("weather.csv", "10min"),
    "Electricity": TableFile("electricity.csv", "h"),
    "Traffic": TableFile("traffic.csv", "h"),
    "Solar": TableFile("solar_AL.txt", "10min"),
}
SOLAR_START = "2006-01-01"  # its file has no header and no dates


@dataclass(frozen=True)
class Competition:
    horizon: int
    period: int  # of MASE and Naive2
    reach: float  # training windows end within this many horizons of a series' end


COMPETITIONS = {
    "M4-Yearly": Competition(6, 1, 1.5),
    "M4-Quarterly": Competition(8, 4, 1.5),
    "M4-Monthly": Competition(18, 12, 1.5),
    "M4-Weekly": Competition(13, 1, 10),
    "M4-Daily": Competition(14, 1, 10),
    "M4-Hourly": Competition(48, 24, 10),
    "M3-Yearly": Competition(6, 1, 1.5),
    "M3-Quarterly": Competition(8, 4, 1.5),
    "M3-Monthly": Competition(18, 12, 1.5),
    "M3-Other": Competition(8, 1, 1.5),
}


def read_wide(folder: Path, name: str) -> Table:
    """Rows are taken for evenly spaced, so only the first date is read."""
    file = TABLES[name]
    path = find(folder, file.name)
    if file.name.endswith(".txt"):
        frame, start = pd.read_csv(path, header=None), SOLAR_START
    else:
        frame = pd.read_csv(path, index_col=0, encoding_errors="replace")
        start = frame.index[0]
    return Table(
        variables=tuple(map(str, frame.columns)),
        values=frame.to_numpy(np.float64),
        times=pd.date_range(start, periods=len(frame), freq=file.frequency),
        bounds=np.array([0, len(frame)]),
        ids=None,
        frequency=Frequency(file.frequency),
    )


def read_competition(folder: Path, name: str) -> tuple[list[Floats], Floats]:
    """Each series' history, and (series, horizon) what followed."""
    past, future = (_series_by_id(folder, name, part) for part in ("train", "test"))
    return list(past.values()), np.stack([future[series] for series in past])


def find(folder: Path, *names: str) -> Path:
    """The first of these files that lies anywhere in the folder, plain or gzipped."""
    for name in names:
        for pattern in (name, f"{name}.gz"):
            if paths := sorted(folder.rglob(pattern)):
                return paths[0]
    raise NotFoundError(f"{folder} holds no {' or '.join(names)}.")


def _series_by_id(folder: Path, name: str, part: str) -> dict[str, Floats]:
    """From a long table of `unique_id,ds,y`, or from M4's own file of one series a line."""
    competition, frequency = name.split("-")
    official = [f"{frequency}-{part}.csv"] if competition == "M4" else []
    path = find(folder, *official, f"{competition}_{frequency}_{part}.csv".lower())
    frame = pd.read_csv(path, index_col=0)
    if frame.index.name == "unique_id":
        values = frame.sort_values("ds", kind="stable")["y"].astype(float)
        return {series: rows.to_numpy() for series, rows in values.groupby(level=0)}
    lines = zip(frame.index, frame.to_numpy(np.float64), strict=True)
    return {series: line[~np.isnan(line)] for series, line in lines}
