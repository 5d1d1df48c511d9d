"""The flaws of real feeds, planted in one target of each test window."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvaformer.data.arrays import Bools, Floats

SHIFT_ROWS = 6


@dataclass(frozen=True)
class Target:
    """One target of each window. A disturbance changes `rows` in place."""

    rows: Floats  # (window, lookback + steps): the history, and then the truth
    lookback: int
    scale: Floats  # (window, 1) its deviation in training
    real_zeros: Bools  # (window,) whether it is 0 in one row in 200 of its table
    random: np.random.Generator

    @property
    def past(self) -> Floats:
        return self.rows[:, : self.lookback]

    @property
    def time(self) -> Floats:
        """Steps from the origin."""
        return np.arange(self.rows.shape[1]) + 1 - self.lookback


def _everywhere(target: Target) -> Bools:
    return np.ones(len(target.rows), bool)


def _never_near_zero(target: Target) -> Bools:
    lowest, highest = np.fmin.reduce(target.past, axis=1), np.fmax.reduce(target.past, axis=1)
    return (lowest > highest / 5) & ~target.real_zeros


def _never_negative(target: Target) -> Bools:
    return ~(target.rows < 0).any(axis=1)


@dataclass(frozen=True)
class Disturbance:
    apply: Callable[[Target], object]
    most_error: float | None = None  # as a multiple of the clean run's
    least_cover: float = 0.0
    warns: bool = False  # in every window
    suits: Callable[[Target], Bools] = _everywhere
    beats_naive: bool = False
    factor: float = 1.0  # by which it multiplies the units
    rounds: int = 1


def wild(values: Callable[[Target], Floats], *, last: bool) -> Callable[[Target], None]:
    def apply(target: Target) -> None:
        count, first = len(target.rows), np.isnan(target.past).argmin(axis=1)
        places = target.lookback - 1 if last else target.random.integers(first, target.lookback)
        target.rows[np.arange(count), places] = values(target)

    return apply


def _codes(target: Target) -> Floats:
    """Each is taken only where it cannot be a reading."""
    codes = target.random.choice([65535, -9999, 4294967295], len(target.rows))
    largest, smallest = np.fmax.reduce(target.past, axis=1), np.fmin.reduce(target.past, axis=1)
    possible = np.abs(codes - codes.clip(smallest, largest)) < (largest - smallest) / 2
    return np.where(possible, 4294967295, codes)


def _thousandfold(target: Target) -> Floats:
    return 1000 * np.fmax.reduce(np.abs(target.past), axis=1)


def multiplied(factor: float) -> Disturbance:
    return Disturbance(lambda t: np.multiply(t.rows, factor, out=t.rows), 1.05, 0.7, factor=factor)


def outage(rows: int) -> Disturbance:
    def suits(target: Target) -> Bools:
        return (~np.isnan(target.past[:, :-rows])).sum(axis=1) >= min(rows, 24)

    return Disturbance(
        lambda t: t.past[:, -rows:].fill(np.nan), least_cover=0.7, suits=suits, beats_naive=True
    )


def added(shape: Callable[[Target], Floats]) -> Disturbance:
    return Disturbance(
        lambda t: np.add(t.rows, t.scale * shape(t), out=t.rows), least_cover=0.65, beats_naive=True
    )


def _falls_to_zero(target: Target) -> None:
    target.rows[:] *= np.clip((2 - target.time) / target.lookback, 0, 1)


DISTURBANCES = {
    "Clean": Disturbance(lambda _: None, least_cover=0.7),
    "A logger's code anywhere": Disturbance(wild(_codes, last=False), 1.2, warns=True),
    "A logger's code in the last row": Disturbance(wild(_codes, last=True), 1.2, warns=True),
    "A value 1,000 times too large anywhere": Disturbance(
        wild(_thousandfold, last=False), 1.2, warns=True
    ),
    "A last reading of 0": Disturbance(
        wild(lambda _: 0, last=True), 1.5, 0, True, _never_near_zero
    ),
    "Times 10": multiplied(10),
    "Times 1,000": multiplied(1000),
    **{f"The last {rows} rows missing": outage(rows) for rows in (6, 24, 72)},
    "A trend of 8 deviations a look-back": added(lambda t: 8 * t.time / t.lookback),
    "A trend over the last tenth, of 3 deviations": added(
        lambda t: (3 + 30 * t.time / t.lookback).clip(0)
    ),
    f"A shift of 3 deviations, {SHIFT_ROWS} rows back": added(lambda t: 3 * (t.time > -SHIFT_ROWS)),
    "Falling to 0": Disturbance(_falls_to_zero, suits=_never_negative),
    "Rolled 4 horizons": Disturbance(lambda _: None, least_cover=0.65, rounds=4),
}
