"""Stretching an ensemble's intervals until they cover held-out values as often as they claim."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.model.calibration import GAPS, NO_WIDENING, Calibration
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.quantiles import HIGH, LEVELS, LOW, MIDDLE
from cvaformer.training.samples.examples import ExampleSource

COVERAGES = 1 - 2 * np.array(LEVELS[:MIDDLE])  # of the central intervals, widest first
OWN_SHARE = 0.5  # a target's own stretch is noisy, so it is pulled halfway to the common one
UNSEEN_HORIZONS = 1  # imagined beside those held out, with errors as large as any seen
LEAST_WIDENING = 1.05  # from one length of gap to the next
NOT_NARROWED = 0.98  # of the windows
LARGEST_WIDENING = 2.0  # for that purpose
SMALLEST_REACH = 1e-6  # of the window's deviation
MOST_VALUES = 1_000_000  # of one range; a wide table with a long horizon holds twenty times that


class Stretches(NamedTuple):
    """For each held-out value, the stretch that would just have covered it."""

    needed: Floats  # (value, interval)
    width: Floats  # (value,) of the 80% interval as the members gave it
    target: Ints  # (value,)
    step: Ints  # (value,)
    by_window: Floats  # (window, target) the mean width, in the user's units


def needed_stretches(ensemble: Ensemble, held_out: ExampleSource, gap: int = 0) -> Stretches:
    """Of an ensemble that has no calibration yet."""
    found = []
    for examples in held_out.sampled(MOST_VALUES, gap):
        quantiles = ensemble.predict(examples.prepared, {"quantiles"}).quantiles
        assert quantiles is not None
        median = quantiles[..., MIDDLE, None]
        # A flat window has no width to stretch.
        unit = np.where(examples.prepared.unit > 0, examples.prepared.unit, np.nan)[..., None]
        miss, spread = (examples.actual[..., None] - median) / unit, (quantiles - median) / unit
        reach = np.where(miss > 0, spread[..., :MIDDLE:-1], spread[..., :MIDDLE])
        needed = np.abs(miss) / np.maximum(np.abs(reach), SMALLEST_REACH)
        width = spread[..., HIGH] - spread[..., LOW]
        scored = np.isfinite(needed[..., LOW] * width)
        _, target, step = np.nonzero(scored)
        found.append(
            Stretches(needed[scored], width[scored], target, step, width.mean(-1) * unit[..., 0, 0])
        )
    return _joined(found)


def stretches_after_gaps(ensemble: Ensemble, held_out: ExampleSource) -> tuple[float, ...]:
    """(GAPS,): what the same windows need with their last rows missing, against with none.

    Members cannot see what a gap hides, so each stretch also makes nearly every window's
    intervals as wide as they were without the gap.
    """
    layout, stretches = ensemble.layout, [1.0]
    whole = needed_stretches(ensemble, held_out)
    for gap in (gap for gap in GAPS[1:] if gap <= layout.lookback - layout.min_history):
        gapped = needed_stretches(ensemble, held_out, gap)
        narrowing = whole.by_window / np.where(gapped.by_window > 0, gapped.by_window, np.nan)
        least = min(np.quantile(np.nan_to_num(narrowing), NOT_NARROWED), LARGEST_WIDENING)
        needed = _eighty(gapped) / (_eighty(whole) or 1)
        stretches.append(round(max(needed, least, stretches[-1] * LEAST_WIDENING), 4))
    return (*stretches, *[stretches[-1]] * (len(GAPS) - len(stretches)))


def _eighty(stretches: Stretches) -> float:
    weights = _weights(stretches.width, stretches.target)
    return _quantile(stretches.needed[:, LOW], COVERAGES[LOW], weights)


def calibrate(
    layout: Layout,
    ranges: Sequence[Stretches],
    horizons: float = np.inf,
    by_gap: tuple[float, ...] = NO_WIDENING,
) -> Calibration:
    """Find the stretches by target, and by spans of steps that double in length.

    From few independent `horizons` it errs on the wide side, as conformal prediction does.
    """
    coverages = 1 - (1 - COVERAGES) * (1 - UNSEEN_HORIZONS / (horizons + UNSEEN_HORIZONS))
    needed, width, target, step, _ = _joined(ranges)
    weights, horizon = _weights(width, target), layout.horizon

    def eighty(chosen: Bools | slice) -> float:
        return _quantile(needed[chosen, LOW], COVERAGES[LOW], weights[chosen])

    common, by_target = eighty(slice(None)) or 1.0, np.ones(len(layout.targets))
    for index in np.unique(target):
        by_target[index] = np.clip(eighty(target == index) / common, 0.1, 10) ** OWN_SHARE

    edges = [0, *(2**n for n in range(1, horizon.bit_length() - 1)), horizon]
    middles, by_span = [], []
    for start, stop in pairwise(edges):
        inside = (start <= step) & (step < stop)
        remaining = needed[inside] / by_target[target[inside], None]
        middles.append((start + stop - 1) / 2)
        intervals = zip(remaining.T, coverages, strict=True)
        by_span.append([_quantile(*interval, weights[inside]) for interval in intervals])
    by_step = [np.interp(np.arange(horizon), middles, each) for each in np.transpose(by_span)]
    return Calibration(
        by_target=tuple(by_target.round(4)), by_step=np.round(by_step, 4).T.tolist(), by_gap=by_gap
    )


def _joined(parts: Sequence[Stretches]) -> Stretches:
    return Stretches(*map(np.concatenate, zip(*parts, strict=True)))


def _weights(width: Floats, target: Ints) -> Floats:
    """(value,): less than 1 where an interval is narrower than its target's usual one.

    Otherwise values that are all but certain, such as solar output at night, would set the stretch
    of those that are not.
    """
    width = np.maximum(width, SMALLEST_REACH)
    weights: Floats = width * np.bincount(target)[target] / np.bincount(target, width)[target]
    return np.minimum(weights, 1)


def _quantile(values: Floats, level: float, weights: Floats) -> float:
    """With few values it errs on the wide side, as conformal prediction does."""
    if not len(values):
        return 1.0
    level = min(1, level * (1 + 1 / len(values)))
    return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
