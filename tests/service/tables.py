"""Made-up tables for the models that these tests serve, and requests cut from them."""

import math

import numpy as np
import pandas as pd

WIDE_VARIABLES, WIDE_LOOKBACK = 1000, 2016


def shops():
    """Three shops' hourly takings over the spring change of the clock; promotions are known."""
    random = np.random.default_rng(0)
    times = pd.date_range("2026-03-01", "2026-04-02", freq="h", tz="Europe/Berlin", name="time")
    frames = []
    for shop, level in {"T1": 1, "T2": 100, "007": 10_000}.items():
        promotion = (random.random(len(times)) < 0.2).astype(float)
        visits = 5 + np.sin(2 * np.pi * times.hour / 24) + random.normal(0, 0.2, len(times))
        columns = {"takings": level * visits * (1 + promotion), "visits": level * visits}
        others = {"rain": random.normal(size=len(times)), "promotion": promotion}
        frames.append(pd.DataFrame({"time": times, "shop": shop, **columns, **others}))
    return pd.concat(frames, ignore_index=True)[
        ["time", "shop", "visits", "promotion", "takings", "rain"]
    ]


def wide(rows=WIDE_LOOKBACK + 20):
    """A thousand sensors with no dates. Two have awkward names."""
    values = np.random.default_rng(0).normal(size=(rows, WIDE_VARIABLES)).cumsum(axis=0)
    frame = pd.DataFrame(values, columns=[f"sensor {index}" for index in range(WIDE_VARIABLES)])
    return frame.rename(columns={"sensor 0": "<script>", "sensor 1": "=1+1"})


def columns_of(frame):
    return {
        name: [None if math.isnan(value) else value for value in column.astype(float).tolist()]
        for name, column in frame.items()
    }


def request_for(frame, **fields):
    """A request for what follows a frame that has its times in the index."""
    return {"history": columns_of(frame), "end": frame.index[-1].isoformat(), **fields}
