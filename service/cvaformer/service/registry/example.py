"""A request that works for a checkpoint. Its values are made up from the training statistics."""

import math
from typing import Any

import numpy as np

from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.manifest import Statistics

MOST_VALUES = 20_000  # a very wide model gets a short history, to keep /models small
UNTRAINED_ROWS = 48


def example_request(checkpoint: Checkpoint) -> dict[str, Any]:
    manifest, layout = checkpoint.manifest, checkpoint.manifest.layout
    rows = min(layout.lookback, max(layout.min_history, MOST_VALUES // len(layout.variables)))
    rows = rows if manifest.trained else UNTRAINED_ROWS
    period = layout.season if layout.season > 2 else 12

    def waves(names: tuple[str, ...], steps: range) -> dict[str, list[float]]:
        return {name: _wave(manifest.statistics[name], steps, period) for name in names}

    example = {
        "model": checkpoint.name,
        "history": waves(layout.variables, range(-rows, 0)),
        "end": manifest.fitted_through,
    }
    if layout.known:
        example["future"] = waves(layout.known, range(layout.horizon))
    return example if manifest.trained else example | {"end": rows, "horizon": layout.horizon}


def _wave(statistics: Statistics, steps: range, period: int) -> list[float]:
    mean = statistics.mean
    height = min(statistics.std, (mean - statistics.min) / 2, (statistics.max - mean) / 2)
    digits = 2 - math.floor(math.log10(height if height > 0 else abs(mean) or 1))
    values = mean + height * np.sin(2 * np.pi * np.array(steps) / period)
    return [round(value, digits) for value in values.tolist()]
