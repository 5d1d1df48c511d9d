"""A request that works for a checkpoint. Its values are made up from the training statistics."""

import math
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.data.layout import Layout
from cvaformer.data.time.stamps import anchor_at
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.manifest import Statistics

MOST_VALUES = 20_000  # a very wide model gets a short history, to keep /models small
UNTRAINED_ROWS = 48


def example_request(checkpoint: Checkpoint) -> dict[str, Any]:
    manifest, layout = checkpoint.manifest, checkpoint.manifest.layout
    rows = min(layout.lookback, max(layout.min_history, MOST_VALUES // len(layout.variables)))
    rows = rows if manifest.trained else UNTRAINED_ROWS
    period = layout.season if layout.season > 2 else 12

    def waves(names: tuple[str, ...], steps: range) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for name in names:
            statistics, labels = manifest.statistics[name], manifest.table_options.labels.get(name)
            distances = {
                abs(value - statistics.mean): label for label, value in (labels or {}).items()
            }
            found[name] = (
                [distances[min(distances)]] * len(steps)
                if labels
                else _wave(statistics, steps, period)
            )
        return found

    example: dict[str, Any] = {
        "model": checkpoint.name,
        "history": waves(layout.given.variables, range(-rows, 0)),
        "end": manifest.fitted_through,
    }
    if layout.given.known:
        example["future"] = waves(layout.given.known, range(layout.horizon))
    if layout.static:
        own = layout.static.items()
        example["static"] = {n: next(iter(each), manifest.statistics[n].mean) for n, each in own}
    return example if manifest.trained else example | {"end": rows, "horizon": layout.horizon}


def example_table(example: dict[str, Any], layout: Layout) -> pd.DataFrame:
    """The same rows as a table, with the known future after them."""
    past, future = (pd.DataFrame(example.get(part, {})) for part in ("history", "future"))
    rows = pd.concat([past, future], ignore_index=True).assign(**example.get("static", {}))
    anchor = anchor_at(example["end"], layout.grid, layout.timezone)
    times = anchor.times(np.arange(len(rows)) + 1 - len(past))
    rows.insert(0, "time" if "timestamp" in rows else "timestamp", times)
    rows.attrs["freq"] = layout.frequency
    return rows


def _wave(statistics: Statistics, steps: range, period: int) -> list[float]:
    mean = statistics.mean
    height = min(statistics.std, (mean - statistics.min) / 2, (statistics.max - mean) / 2)
    digits = 2 - math.floor(math.log10(height if height > 0 else abs(mean) or 1))
    values = mean + height * np.sin(2 * np.pi * np.array(steps) / period)
    return [round(value, digits) for value in values.tolist()]
