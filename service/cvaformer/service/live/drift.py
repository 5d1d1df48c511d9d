"""Inputs that are far outside what a model was trained on."""

from collections.abc import Sequence

import numpy as np

from cvaformer.data.arrays import Bools, Floats
from cvaformer.model.checkpoints.manifest import Manifest

RECENT_ROWS = 4  # all of them must be outside, so that one spike is not drift


def drifted(manifest: Manifest, past: Floats, future: Floats) -> Bools:
    """(window,) whether a variable's last values, or a known one's next, have left its range."""
    layout = manifest.layout
    known = layout.columns[layout.known_part]
    behind = _outside(manifest, layout.columns, past[..., -RECENT_ROWS:])
    return (behind | _outside(manifest, known, future[..., :RECENT_ROWS])) if known else behind


def _outside(manifest: Manifest, names: Sequence[str], rows: Floats) -> Bools:
    """(window,) whether all of a variable's rows are over a deviation beyond its trained range."""
    trained = [manifest.statistics[name] for name in names]
    low, high = np.array([(each.min - each.std, each.max + each.std) for each in trained]).T
    outside = (np.fmin.reduce(rows, axis=-1) > high) | (np.fmax.reduce(rows, axis=-1) < low)
    return np.asarray(outside.any(axis=-1))
