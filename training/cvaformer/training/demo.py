"""A synthetic table that behaves like an office site, for trying the product without data."""

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats

HORIZON = 24
DAYS = 140


def synthetic_site(days: int = DAYS, seed: int = 0) -> pd.DataFrame:
    """Hourly weather drives solar output; weather and people drive the load. Nothing is measured."""
    random = np.random.default_rng(seed)
    times = pd.date_range("2026-03-02", periods=24 * days, freq="h", name="timestamp")
    hour, day = times.hour.to_numpy(), times.dayofyear.to_numpy()

    def drift(hours: float) -> Floats:
        """Noise of deviation 1 that remembers about that many hours."""
        noise = pd.Series(random.standard_normal(len(times) + 500))
        smooth = noise.ewm(alpha=1 / hours).mean().to_numpy()[500:]
        return np.asarray(smooth * np.sqrt(2 * hours - 1))

    summer = np.cos(2 * np.pi * (day - 200) / 365)
    sun = np.maximum(np.cos(2 * np.pi * (hour - 12.5) / 24) - 0.15 + 0.3 * summer, 0)
    clear = 1 / (1 + np.exp(-1.2 - drift(30)))
    afternoon = np.cos(2 * np.pi * (hour - 15) / 24)
    temperature = 12 + 9 * summer + 5 * clear * afternoon + 2 * drift(72)
    opening = 1 / (1 + np.exp(2 * (7.5 - hour))) / (1 + np.exp(1.5 * (hour - 17.5)))
    attendance = np.array([0.95, 1, 1, 0.95, 0.7, 0.08, 0.04])[times.dayofweek]
    people = random.poisson(2 + 240 * opening * attendance * (1 + 0.06 * drift(12)))
    climate = 9 * np.maximum(temperature - 19, 0) + 5 * np.maximum(12 - temperature, 0)
    load = 180 + 0.9 * people + climate * (0.5 + opening) + 6 * drift(4)
    columns = {"load": load, "solar": 160 * sun * clear, "temperature": temperature}
    return pd.DataFrame({**columns, "occupancy": people}, index=times).round(1)
