"""Chronos-2's forecasts from its own pipeline, with 2,048 rows of every variable."""

from functools import cache

import numpy as np
from chronos import Chronos2Pipeline

from benchmarks.accuracy.tables import DECILES
from cvaformer.data.layout import Layout
from cvaformer.data.windows import Windows
from cvaformer.model.members.pretrained import HUB_SOURCE

CONTEXT = 2048


@cache
def pipeline() -> Chronos2Pipeline:
    source, revision = HUB_SOURCE
    return Chronos2Pipeline.from_pretrained(source, revision=revision, device_map="cpu")


def deciles_of(layout: Layout, windows: Windows) -> np.ndarray:
    """(window, target, step, decile)"""
    known, inputs = layout.columns[layout.known_part], []
    for past, future in zip(windows.past.astype(np.float32), windows.future, strict=True):
        rows = past[:, np.isnan(past).all(axis=0).argmin() :]  # without the padding
        drivers = {
            "past_covariates": dict(zip(known, rows[layout.known_part], strict=True)),
            "future_covariates": dict(zip(known, future.astype(np.float32), strict=True)),
        }
        inputs.append({"target": rows[: len(layout.targets)], **(drivers if known else {})})
    # Its attention between variables spans the whole batch, so a small batch is the quicker.
    quantiles, _ = pipeline().predict_quantiles(
        inputs, layout.horizon, list(DECILES), batch_size=max(16, len(layout.columns))
    )
    return np.stack([each.numpy() for each in quantiles])
