"""Learning from the training rows how far out a variable's real values lie."""

import numpy as np

from cvaformer.data.arrays import Ints
from cvaformer.data.layout import Layout
from cvaformer.data.screening import ABSURD, CODES, TOLERANCE, Screening, tail_gaps
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.cleaning import covering_windows
from cvaformer.training.config.split import rows_before
from cvaformer.training.config.traits import often_zero

CONCEIVABLE = 10  # widths beyond the bulk of all of a variable's rows
RECURRING = 5  # windows. They overlap by half, so that takes three spikes
RARE = 0.01  # of the windows, when there are many


def learn_screening(table: Table, layout: Layout, ends: Ints) -> Screening:
    """A variable that spikes again and again, as prices do, may spike twice as far."""
    cutter = WindowCutter(table, layout)
    values = cutter.values[:, rows_before(table, ends)]  # (variable, row)
    some = np.where(np.isnan(values).all(axis=1, keepdims=True), 0, values)
    low, high = np.nanquantile(some, [RARE, 1 - RARE], axis=1)[..., None]
    margin, found = CONCEIVABLE * (high - low), []
    for _, past in covering_windows(cutter, table.bounds[:-1], ends):
        extremes, gaps = tail_gaps(np.sort(past), (~np.isnan(past)).sum(axis=-1, keepdims=True))
        real = (low - margin <= extremes) & (extremes <= high + margin) & ~np.isin(extremes, CODES)
        found.append(np.where(real, gaps, 0).max(axis=(0, -1)))
    ranked = np.sort(np.concatenate([np.zeros((RECURRING, len(values))), *found]), axis=0)
    recurring = ranked[-max(RECURRING, int(RARE * len(ranked)))]
    twice = (2 * recurring).clip(TOLERANCE, ABSURD).round(1)
    tolerances = dict(zip(layout.columns, twice.tolist(), strict=True))
    sizes = [np.median(each[each > 0]) if (each > 0).any() else 0 for each in np.abs(values)]
    zeros = [name for name, each in zip(layout.columns, values, strict=True) if often_zero(each)]
    # A driver's rare values are what it is given for.
    return Screening(
        tolerances=tolerances | dict.fromkeys(layout.known, ABSURD),
        real_zeros=tuple(sorted({*zeros, *layout.known})),
        sizes=dict(zip(layout.columns, sizes, strict=True)),
        codes="none" not in (table.options.missing or ()),
    )
