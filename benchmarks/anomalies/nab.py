"""The Numenta Anomaly Benchmark (Lavin and Ahmad), with its standard profile."""

from pathlib import Path

import numpy as np
import pandas as pd

from cvaformer.data.options import TableOptions
from cvaformer.model.anomalies.search import anomalies_untrained
from cvaformer.model.arguments import LEVEL, Asked

FALSE_ALARM = 0.11


def sigmoid(place):
    return 2 / (1 + np.exp(5 * np.minimum(place, 100))) - 1


def raw_score(detections: np.ndarray, windows: list[tuple[int, int]], rows: int) -> float:
    """`detections` are rows in order, and each window is its first row and its last."""
    unscored = min(int(0.15 * rows), 750)
    detections, total = detections[detections >= unscored], 0.0
    outside = np.full(len(detections), -1.0)
    for first, last in windows:
        width, inside = last - first + 1, (first <= detections) & (detections <= last)
        if inside.any():
            total += sigmoid((detections[inside][0] - last - 1) / width) / sigmoid(-1)
        elif last >= unscored:
            total -= 1
        past = (detections - last) / max(width - 1, 1)
        outside = np.where(
            inside, 0, np.where(past > 0, np.where(past > 3, -1, sigmoid(past)), outside)
        )
    return total + FALSE_ALARM * outside.sum()


def standard_score(found: pd.DataFrame, windows: dict, lengths: pd.Series) -> float:
    by_file = found.groupby("id")["timestamp"].apply(np.array)
    total = sum(
        raw_score(by_file.get(name, np.empty(0)), own, lengths[name])
        for name, own in windows.items()
    )
    count = sum(map(len, windows.values()))
    return round(100 * (total + count) / (2 * count), 1)


def read(data: Path) -> tuple[pd.DataFrame, dict, pd.Series]:
    """The rows in the order that they came, and each file's windows and length."""
    rows, labels = (
        pd.read_csv(data / "tasks" / f"{name}.csv.gz") for name in ("nab", "nab_windows")
    )
    windows = {}
    for name, times in rows.groupby("file")["timestamp"]:
        spans = labels.loc[labels["file"] == name, ["start", "end"]].to_numpy()
        windows[name] = [tuple(np.flatnonzero(times.between(*span))[[0, -1]]) for span in spans]
    steps = rows.assign(timestamp=rows.groupby("file").cumcount())
    return steps, windows, rows.groupby("file").size()


def detect(steps: pd.DataFrame, level: float) -> pd.DataFrame:
    options = TableOptions(id="file", time="timestamp", freq="step", missing="none")
    return anomalies_untrained(steps, Asked.of(None, {"options": options, "level": level})).frame


def measure(data: Path) -> dict:
    """The detector was developed on every second file, so the others are scored apart too."""
    steps, windows, lengths = read(data)
    found = detect(steps, LEVEL)
    held_out = dict(list(windows.items())[1::2])
    by_level = {
        level: standard_score(detect(steps, level), windows, lengths)
        for level in (0.99, 0.997, 0.9997, 0.9999, 0.99999)
    }
    by_level[LEVEL] = standard_score(found, windows, lengths)
    best = max(by_level, key=by_level.get)
    return {
        "default": by_level[LEVEL],
        "held_out_files": standard_score(found, held_out, lengths),
        "best": by_level[best],
        "best_level": str(best),
        "reports": len(found),
        "rows": len(steps),
    }
