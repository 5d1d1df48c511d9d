"""Inputs that are far outside what a model was trained on."""

import numpy as np

from cvaformer.data.arrays import Bools, Floats
from cvaformer.model.manifest import Manifest

RECENT_ROWS = 4  # all of them must be outside, so that one spike is not drift


def drifted(manifest: Manifest, past: Floats) -> Bools:
    """(window,) whether a variable's last values are over a deviation beyond its trained range."""
    trained = [manifest.statistics[name] for name in manifest.layout.columns]
    low, high = np.array([(each.min - each.std, each.max + each.std) for each in trained]).T
    recent = past[..., -RECENT_ROWS:]
    outside = (np.fmin.reduce(recent, axis=-1) > high) | (np.fmax.reduce(recent, axis=-1) < low)
    return np.asarray(outside.any(axis=-1))
