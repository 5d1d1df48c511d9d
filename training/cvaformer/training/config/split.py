"""Which rows train, validate and test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.table import Table
from cvaformer.evaluation.origins import series_ends

HELD_OUT_SHARE = 0.1  # of the rows, for validation and again for the test
FEWEST_LIVE_SHARE = 0.1  # of the series, for one date to cut them all
SHORTEST_LOOKBACK = 4
FEWEST_WINDOWS = 4


@dataclass(frozen=True)
class Split:
    """Each field is (series,): the table row before which that part of the series ends."""

    training: Ints
    validation: Ints
    test: Ints

    @property
    def validates(self) -> bool:
        return bool((self.validation > self.training).any())


def rows_needed(horizon: int, ranges: int) -> int:
    """To train, and to hold out that many ranges."""
    return SHORTEST_LOOKBACK + FEWEST_WINDOWS + (1 + ranges) * horizon


def hold_out_latest(table: Table, targets: Sequence[str], horizon: int) -> Split:
    """The latest rows of the table; of each series, if they do not share a present.

    A short table goes without test rows, and a shorter one without validation rows too.
    """
    starts, ends = table.bounds[:-1], series_ends(table, targets)
    lengths = ends - starts
    longest = int(lengths.max())
    ranges = sum(longest >= rows_needed(horizon, count) for count in (1, 2))
    needed = min(longest, rows_needed(horizon, ranges))
    held = max(horizon, int(np.median(lengths[lengths >= needed]) * HELD_OUT_SHARE))
    present = ends
    if table.frequency.dated:
        # Testing a stopped id on dates that others train on would let a shared shock leak.
        last = table.times[ends - 1]
        behind = -table.frequency.nearest_steps(pd.Index([last.max()]), last)
        if np.mean((behind <= held - horizon) & (lengths >= needed)) >= FEWEST_LIVE_SHARE:
            present = ends + behind
    backs = (max(ranges - part, 0) for part in range(3))
    return Split(*(np.clip(present - back * held, starts, ends) for back in backs))


def split_as_given(
    table: Table, targets: Sequence[str], horizon: int, parts: Sequence[float]
) -> Split:
    """Three row counts, or three fractions, from the start of each series."""
    starts, ends = table.bounds[:-1], series_ends(table, targets)
    lengths = ends - starts
    usage = (
        "--split takes three row counts such as 8640,2880,2880, or fractions such as 0.7,0.1,0.2."
    )
    if len(parts) != 3 or not all(0 <= part < 1e12 for part in parts):
        raise InputError(usage)
    if np.isclose(sum(parts), 1):
        # The usual protocol truncates the outer parts and leaves the remainder to validation.
        training, test = ((lengths * part).astype(np.int64) for part in (parts[0], parts[2]))
        split = Split(starts + training, ends - test, ends)
    elif any(part % 1 for part in parts):
        raise InputError(f"{usage} Fractions must add up to 1.")
    elif sum(parts) > lengths.max():
        raise InputError(f"--split asks for {sum(parts):.0f} rows, and there are {lengths.max()}.")
    else:
        split = Split(*(np.minimum(starts + int(stop), ends) for stop in np.cumsum(parts)))
    test_rows = (split.test - split.validation).max()
    if (
        (split.training - starts).max() < SHORTEST_LOOKBACK + FEWEST_WINDOWS + horizon
        or (split.validation - split.training).max() < horizon
        or 0 < test_rows < horizon
    ):
        raise InputError(
            f"With a horizon of {horizon}, --split needs at least "
            f"{SHORTEST_LOOKBACK + FEWEST_WINDOWS + horizon} training rows, {horizon} validation "
            f"rows, and {horizon} test rows or none."
        )
    return split


def describe_shortage(split: Split, horizon: int) -> tuple[str, ...]:
    """What could not be done for lack of rows, if anything."""
    if (split.test > split.validation).any():
        return ()
    ranges, lost = (
        (2, "The weights and intervals come from held-out rows, but there is no backtest")
        if split.validates
        else (1, "Nothing was learned from it or backtested, and the intervals are not calibrated")
    )
    return (
        f"The table is short for a horizon of {horizon}. {lost}. "
        f"That takes {rows_needed(horizon, ranges):,} rows of a series.",
    )


def rows_before(table: Table, stops: Ints) -> Ints:
    """The rows of each series up to its stop."""
    return np.flatnonzero(np.arange(len(table.values)) < np.repeat(stops, np.diff(table.bounds)))
