"""Chronos-2's forecasts: multivariate, with 2,048 steps of context."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from chronos import Chronos2Pipeline

from benchmarks.accuracy.tables import DECILES

CONTEXT = 2048


@cache
def pipeline() -> Chronos2Pipeline:
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def deciles_after(history: np.ndarray, horizon: int) -> np.ndarray:
    """Map (row, variable) to (variable, step, decile)."""
    context = torch.tensor(history[-CONTEXT:].T, dtype=torch.float32)
    quantiles, _ = pipeline().predict_quantiles(
        [context], prediction_length=horizon, quantile_levels=list(DECILES)
    )
    return quantiles[0].numpy()


def deciles_at(values: np.ndarray, origins: range, horizon: int, saved: Path) -> np.ndarray:
    """(origin, variable, step, decile). Each origin is saved as it comes: some take a minute."""
    saved.mkdir(parents=True, exist_ok=True)
    for origin in origins:
        if not (saved / f"{origin}.npy").exists():
            np.save(saved / "partial.npy", deciles_after(values[:origin], horizon))
            (saved / "partial.npy").rename(saved / f"{origin}.npy")
    return np.stack([np.load(saved / f"{origin}.npy") for origin in origins])
