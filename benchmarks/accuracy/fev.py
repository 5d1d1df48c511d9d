"""The scores of fev-bench (Shchur et al.), and its published figures for six tasks."""

from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.tables import DECILES
from cvaformer.evaluation.origins import WindowSet


class Published(NamedTuple):
    period: int  # of the scale
    chronos_sql: float
    naive_mase: float


PUBLISHED = {
    "epf_de": Published(24, 0.4911, 1.7086),
    "epf_np": Published(24, 0.6581, 1.7613),
    "gefcom14": Published(24, 0.4301, 1.1989),
    "hospital": Published(12, 0.6860, 1.0188),
    "pasta_fev": Published(7, 0.5567, 0.9949),
    "l2c_hourly": Published(24, 0.3010, 1.0659),
}


def scores(test: WindowSet, deciles: np.ndarray, period: int) -> dict:
    """Of (window, target, step, decile), averaged over series and steps, then targets and dates."""
    cutter, origins = test.cutter, test.origins
    starts = cutter.table.bounds[cutter.series_of(origins)]
    values = cutter.values[: len(cutter.layout.targets)]
    scales = np.array(
        [
            _mean(np.abs(values[:, start + period : end] - values[:, start : end - period]), axis=1)
            for start, end in zip(starts, origins + 1, strict=True)
        ]
    )
    scales[scales == 0] = np.nan
    under = (cutter.truth(origins)[..., None] - deciles) / scales[..., None, None]
    losses = {
        "mase": np.abs(under[..., DECILES.index(0.5)]),
        "sql": 2 * np.mean(under * (np.array(DECILES) - (under < 0)), axis=-1),
    }
    dates, distinct = cutter.table.times[origins].factorize()
    return {
        name: round(
            float(
                np.mean([_mean(_mean(loss[dates == d], (0, 2)), 0) for d in range(len(distinct))])
            ),
            4,
        )
        for name, loss in losses.items()
    }


def _mean(values: np.ndarray, axis) -> np.ndarray:
    return np.ma.filled(np.ma.masked_invalid(values).mean(axis=axis), np.nan)
