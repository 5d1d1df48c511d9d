"""The M4 competition's measures, and Naive2, against which OWA is formed."""

from collections.abc import Sequence

import numpy as np

from cvaformer.data.arrays import Floats


def score(*, pasts: Sequence[Floats], truth: Floats, forecast: Floats, period: int) -> dict:
    """`truth` and `forecast` are (series, horizon)."""
    scales = np.array([np.abs(past[period:] - past[:-period]).mean() for past in pasts])

    def measures(values: Floats) -> tuple[float, float]:
        errors, sizes = np.abs(truth - values), np.abs(truth) + np.abs(values)
        smape = 200 * errors / np.where(sizes > 0, sizes, 1)
        return float(smape.mean()), float((errors.mean(axis=1) / scales).mean())

    naive = np.stack([naive2(past, period, truth.shape[1]) for past in pasts])
    names = ("smape", "mase", "naive2_smape", "naive2_mase")
    found = dict(zip(names, (*measures(forecast), *measures(naive)), strict=True))
    return _with_owa(found, len(pasts))


def pooled(groups: Sequence[dict]) -> dict:
    """Several frequencies as one: each counts by its series, and OWA is formed afterwards."""
    counts = [group["series"] for group in groups]
    names = groups[0].keys() - {"owa", "series"}
    means = {n: float(np.average([group[n] for group in groups], weights=counts)) for n in names}
    return _with_owa(means, sum(counts))


def naive2(past: Floats, period: int, horizon: int) -> Floats:
    """The last value, moved by multiplicative seasonal indices if the series is seasonal."""
    if not _is_seasonal(past, period):
        return np.full(horizon, past[-1])
    weights = np.ones(period) if period % 2 else np.r_[0.5, np.ones(period - 1), 0.5]
    trend = np.convolve(past, weights / period, "valid")
    steps = np.arange(len(trend)) + period // 2
    indices = np.bincount(steps % period, past[steps] / trend) / np.bincount(steps % period)
    ahead = indices[np.arange(len(past) - 1, len(past) + horizon) % period]
    return past[-1] * ahead[1:] / ahead[0]


def _is_seasonal(past: Floats, period: int) -> bool:
    """Whether the autocorrelation at `period` is significant at 90%."""
    centred = past - past.mean()
    if period == 1 or len(past) < 3 * period or not centred.any():
        return False
    products = [centred[lag:] @ centred[:-lag] for lag in range(1, period + 1)]
    *shorter, seasonal = np.array(products) / (centred @ centred)
    return abs(seasonal) > 1.645 * np.sqrt((1 + 2 * np.square(shorter).sum()) / len(past))


def _with_owa(means: dict, series: int) -> dict:
    owa = (means["smape"] / means["naive2_smape"] + means["mase"] / means["naive2_mase"]) / 2
    return means | {"owa": owa, "series": series}
