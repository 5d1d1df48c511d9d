"""Faults of four kinds, planted in real tables."""

from collections.abc import Callable

import numpy as np
import pandas as pd

KINDS = ("spike", "dropout", "stuck sensor", "level shift")
APART = 400  # rows between two faults of one variable
LASTING = 12  # rows of a dropout or a stuck sensor
SIZES = {"spike": 4, "level shift": 3}  # in deviations of the latest APART rows

Search = Callable[[pd.DataFrame], pd.DataFrame]


def plant(clean: pd.DataFrame, first: int) -> tuple[pd.DataFrame, list[tuple[str, str, int]]]:
    """The table with faults from that row on; and the kind, variable and row of each."""
    random, frame, faults = np.random.default_rng(0), clean.astype(float), []
    for column, name in enumerate(frame):
        values, shift = frame[name].to_numpy().copy(), np.zeros(len(frame))
        for place, start in enumerate(range(first, len(values) - APART, APART)):
            kind, row = KINDS[(place + column) % len(KINDS)], start + random.integers(APART // 2)
            size = np.nanstd(values[row - APART : row]) * random.choice([-1, 1])
            if kind == "spike":
                values[row] += SIZES[kind] * size
            elif kind == "level shift":
                shift[row:] += SIZES[kind] * abs(size) * (-1 if shift[row] > 0 else 1)
            else:
                values[row : row + LASTING] = -shift[row] if kind == "dropout" else values[row - 1]
            faults.append((kind, name, row))
        frame[name] = values + shift
    return frame, faults


def measure(clean: pd.DataFrame, first: int, search: Search) -> dict:
    """Any report but a fault's first counts as false, though the table may have real anomalies."""
    frame, faults = plant(clean, first)
    found = search(frame)
    rows = frame.index.get_indexer(found["timestamp"])
    hits = {kind: [] for kind in KINDS}
    for kind, name, row in faults:
        reach = {"spike": 1, "level shift": 2 * LASTING}.get(kind, LASTING)
        hits[kind].append(
            bool(((found["variable"] == name) & (rows >= row) & (rows < row + reach)).any())
        )
    false = int((rows >= first).sum()) - sum(map(sum, hits.values()))
    counts = {kind: [sum(each), len(each)] for kind, each in hits.items()}
    return {"found": counts, "false_rate": round(false / frame[first:].size, 5)}
