"""Made-up relatives of a table's windows.

A table holds few independent horizons, and a network soon learns their levels by heart. Mixed,
mirrored and reversed windows follow the same laws with other outcomes.
"""

from typing import NamedTuple

import numpy as np

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.windows import Windows
from cvaformer.training.samples.examples import ExampleSource

# Shares of the windows, each drawn on its own.
MIXED = 0.8  # with the same series at the same point of its season
REVERSED = 0.25
OVERLAID = 0.3  # with any other series
RESCALED = 0.5  # grown and shrunk by a slowly wandering factor
MIRRORED = 0.3
SLOWEST = 6.0  # times
LARGEST_MIX = 0.5
OVERLAY_SIZE = 0.5  # in error scales
LARGEST_DRIFT = 0.15  # deviation of the factor's logarithm, over half a season or horizon
MOST_DRIFTS = 64  # in a look-back, or with no season the factor would wander off by millions


class Varied(NamedTuple):
    origins: Ints
    windows: Windows
    truth: Floats  # (window, target, horizon)
    synthetic: Bools  # (window,) made up, and not to be taken for the targets


def cut_varied(
    source: ExampleSource,
    origins: Ints,
    subset: Ints | None,
    variation: float,
    random: np.random.Generator,
    slowed: float = 0.0,
) -> Varied:
    """Windows made from the first half of `origins`, and from a partner for each.

    That share of them is `slowed`, as if its rows had been taken more often.
    """
    layout, count = source.cutter.layout, len(origins)
    half = -(-count // 2)
    twice = np.tile(np.arange(half), 2)
    origins = np.concatenate([origins[:half], _partners(source, origins[:half], random)])
    subset = None if subset is None else subset[twice]
    windows, truth = source.cutter.cut(origins, subset=subset), source.cutter.truth(origins, subset)

    def drawn(share: float) -> Ints:
        return np.flatnonzero(random.random(len(origins)) < share * variation)

    rows = drawn(MIXED)
    weight = LARGEST_MIX * random.random((len(rows), 1, 1))
    for values in (windows.past, windows.future, truth):
        values[rows] += weight * (values[(rows + half) % len(origins)] - values[rows])

    targets = truth.shape[1]
    whole = np.concatenate([windows.past[:, :targets], truth], axis=-1)  # (window, target, row)
    backwards = drawn(REVERSED)
    backwards = backwards[~np.isnan(whole[backwards, :, 0]).all(axis=-1)]  # padding is no truth
    whole[backwards] = whole[backwards, :, ::-1]

    overlaid = drawn(OVERLAID)
    scales = source.scales(origins, subset)
    others = random.integers(len(origins), size=len(overlaid))[:, None], random.permutation(targets)
    overlay = np.nan_to_num(whole[others] - whole[*others, layout.lookback - 1, None])
    sizes = random.normal(0, OVERLAY_SIZE, (len(overlaid), targets, 1))
    whole[overlaid] += overlay * (sizes * scales[overlaid] / scales[others])

    rescaled = drawn(RESCALED)
    lowest = np.fmin.reduce(whole[rescaled], axis=-1, keepdims=True)
    whole[rescaled] = lowest + (whole[rescaled] - lowest) * _scale_drift(
        layout, len(rescaled), random
    )

    mirrored = drawn(MIRRORED)
    whole[mirrored] *= -1

    stretched = drawn(slowed) if slowed else mirrored[:0]
    whole[stretched] = _in_slow_motion(whole[stretched], layout.lookback - 1, random)

    # These are no longer the table's own series, so they lose its dates, drivers and names.
    made_up = np.concatenate([backwards, overlaid, mirrored, stretched])
    synthetic = np.isin(np.arange(len(origins)), made_up)
    windows.past[:, :targets] = whole[..., : layout.lookback]
    windows.past[synthetic, targets:] = windows.future[synthetic] = np.nan
    windows.clock[synthetic] = np.nan
    return Varied(origins, windows, whole[..., layout.lookback :], synthetic)


def _in_slow_motion(whole: Floats, origin: int, random: np.random.Generator) -> Floats:
    """(window, target, row), with the rows around the origin spread over the whole length."""
    factors = SLOWEST ** random.uniform(0.3, 1, (len(whole), 1, 1))
    places = origin + (np.arange(whole.shape[-1]) - origin) / factors
    below, part = places.astype(np.int64), places % 1
    low, high = (np.take_along_axis(whole, below + side, axis=-1) for side in (0, 1))
    return np.asarray(low + part * (high - low))


def _scale_drift(layout: Layout, count: int, random: np.random.Generator) -> Floats:
    """(count, 1, row): a random walk of the scale that passes through 1 at the origin."""
    rows = layout.lookback + layout.horizon
    stretch = max(layout.season // 2, layout.horizon // 2, -(-layout.lookback // MOST_DRIFTS))
    rates = random.standard_normal((count, -(-rows // stretch))) * random.random((count, 1))
    walk = np.repeat(rates * LARGEST_DRIFT / stretch, stretch, axis=1)[:, :rows].cumsum(axis=1)
    factors: Floats = np.exp(walk - walk[:, layout.lookback - 1, None])
    return factors[:, None]


def _partners(source: ExampleSource, origins: Ints, random: np.random.Generator) -> Ints:
    """For each origin, another of the same series that is a whole number of seasons away."""
    season = max(source.cutter.layout.seasons, default=1)
    series = source.cutter.series_of(origins)
    first, stop = np.searchsorted(source.origins, source.cutter.table.bounds[[series, series + 1]])
    distance = source.origins[random.integers(first, stop)] - origins
    partners: Ints = origins + distance - np.fmod(distance, season)
    return partners
