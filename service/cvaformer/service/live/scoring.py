"""Forecasts' errors in deviations, so that variables and ids can be added up."""

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.gaps import seasonal_naive
from cvaformer.data.layout import Layout
from cvaformer.model.prediction import Prediction
from cvaformer.model.quantiles import HIGH, LOW
from cvaformer.service.metrics import LiveCounters

# In deviations. After one actual of 1e30, a counter would lose every later error to rounding.
WORST_ERROR = 1000


def model_curves(layout: Layout, prediction: Prediction) -> Floats | None:
    """(window, curve, target, horizon): the forecast and its 80% interval, where there is one."""
    if prediction.quantiles is None:
        return None
    curves = (prediction.forecast, prediction.quantiles[..., LOW], prediction.quantiles[..., HIGH])
    return np.stack([curve[..., : layout.horizon] for curve in curves], axis=1)


def all_curves(layout: Layout, past: Floats, curves: Floats) -> Floats:
    """(window, horizon, curve, target): `model_curves`, the seasonal naive and the error scale."""
    past = past[:, : len(layout.targets)]
    naive = seasonal_naive(past, layout.season, curves.shape[-1])
    scales = np.broadcast_to(_error_scales(layout, past)[..., None], naive.shape)
    return np.concatenate([curves, naive[:, None], scales[:, None]], axis=1).transpose(0, 3, 1, 2)


def score(counters: LiveCounters, curves: Floats, actuals: Floats) -> None:
    """Add up (step, curve, target) against (step, target). A missing actual is never scored."""
    scored = np.isfinite(actuals) & np.isfinite(curves).all(axis=1)
    forecast, low, high, naive, scales = curves.transpose(1, 0, 2)[:, scored]
    truth = actuals[scored]
    counters.points.inc(len(truth))
    for counter, predicted in ((counters.error, forecast), (counters.naive_error, naive)):
        counter.inc(float(np.minimum(np.abs(predicted - truth) / scales, WORST_ERROR).sum()))
    counters.covered.inc(int(((low <= truth) & (truth <= high)).sum()))


def _error_scales(layout: Layout, past: Floats) -> Floats:
    """(window, target) the training deviation; or the window's own, where levels differ by id."""
    if not layout.many_series:
        return np.broadcast_to(layout.scales[: len(layout.targets)], past.shape[:2])
    level, deviation = np.abs(np.nanmean(past, axis=-1)), np.nanstd(past, axis=-1)
    return np.where(deviation > 1e-13 * level, deviation, np.where(level > 0, level, 1.0))
