"""A synthetic table that behaves like an office site, for trying the product without data."""

from pathlib import Path

import numpy as np
import orjson
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import Device
from cvaformer.training.entry import train

HORIZON = 24
DAYS = 140


def train_demo(models: Path, backbone: str | None, device: Device) -> tuple[Checkpoint, Path, Path]:
    """Returns the checkpoint, the table's file, and a file with a request for what follows it."""
    models.mkdir(parents=True, exist_ok=True)
    table, request = models / "synthetic-site.csv", models / "synthetic-request.json"
    site = synthetic_site()
    site.to_csv(table)
    checkpoint = train(table, HORIZON, name="demo", models=models, backbone=backbone, device=device)
    history = site.tail(checkpoint.manifest.layout.lookback).to_dict("list")
    body = {"model": "demo", "history": history, "end": site.index[-1].isoformat()}
    request.write_bytes(orjson.dumps(body))
    return checkpoint, table, request


def synthetic_site(days: int = DAYS, seed: int = 0) -> pd.DataFrame:
    """Weather drives solar output; weather and people drive the load."""
    random = np.random.default_rng(seed)
    times = pd.date_range("2026-03-02", periods=24 * days, freq="h", name="timestamp")
    hour, day = times.hour.to_numpy(), times.day_of_year.to_numpy()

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
    attendance = np.array([0.95, 1, 1, 0.95, 0.7, 0.08, 0.04])[times.day_of_week]
    people = random.poisson(2 + 240 * opening * attendance * (1 + 0.06 * drift(12)))
    climate = 9 * np.maximum(temperature - 19, 0) + 5 * np.maximum(12 - temperature, 0)
    load = 180 + 0.9 * people + climate * (0.5 + opening) + 6 * drift(4)
    columns = {"load": load, "solar": 160 * sun * clear, "temperature": temperature}
    return pd.DataFrame({**columns, "occupancy": people}, index=times).round(1)
