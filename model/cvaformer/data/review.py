"""What is wrong with a window, or worth telling its sender."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cvaformer.data.arrays import Bools
from cvaformer.data.layout import Layout
from cvaformer.data.windows import Windows
from cvaformer.data.wording import listed

LARGEST_VALUE = 1e100  # its square, summed over a window, still fits a float64


def find_faults(layout: Layout, windows: Windows, horizon: int) -> dict[int, str]:
    """The windows that cannot be forecast, by position, each with its reason."""
    largest = np.fmax.reduce(np.abs(windows.past), axis=-1)  # (window, variable), NaN if empty
    future = windows.future[..., :horizon]
    too_large = f"values beyond {LARGEST_VALUE:.0e}. Rescale it, or mark them as missing."
    checks = [
        (
            np.isnan(largest),
            f"history has no value in its last {layout.lookback} rows for",
            "Send at least one value of each variable.",
        ),
        (largest > LARGEST_VALUE, "history is too large for", f"It has {too_large}"),
    ]
    if layout.known:
        checks += [
            (
                np.isnan(future).any(axis=-1),
                "future is missing or incomplete for",
                f"Give a value for each of the {horizon} steps after the history. In a table, "
                "they go in rows after the last target value.",
            ),
            (
                (np.abs(future) > LARGEST_VALUE).any(axis=-1),
                "future is too large for",
                f"It has {too_large}",
            ),
        ]
    faults: dict[int, str] = {}
    for failed, problem, cure in checks:
        names = layout.columns[-failed.shape[1] :]
        for row in np.flatnonzero(failed.any(axis=1)).tolist():
            faults.setdefault(row, f"{problem} {_named(names, failed[row])}. {cure}")
    return faults


def find_warnings(layout: Layout, windows: Windows, horizon: int) -> dict[int, list[str]]:
    """What the sender of each window should know, by position."""
    warnings: dict[int, list[str]] = defaultdict(list)
    missing = np.isnan(windows.past)  # (window, variable, lookback)
    if missing.any():
        rows = layout.lookback - missing.all(axis=1).argmin(axis=1)
        counts = layout.lookback - missing.sum(axis=2)
        gaps = rows[:, None] - counts
        naive = counts[:, : len(layout.targets)] < layout.min_history
        for row in np.flatnonzero(rows < layout.lookback).tolist():
            warnings[row].append(
                f"The history has {rows[row]} of the {layout.lookback} rows that this model reads."
            )
        for row in np.flatnonzero(gaps.any(axis=1)).tolist():
            warnings[row].append(
                f"Missing values in {_named(layout.columns, gaps[row] > 0)} "
                f"({gaps[row].sum()} in all) were masked and filled from earlier rows."
            )
        for row in np.flatnonzero(naive.any(axis=1)).tolist():
            warnings[row].append(
                f"The forecast of {_named(layout.columns, naive[row])} is a naive one, with no "
                f"calibrated interval: the model needs at least {layout.min_history} values."
            )
    if any(layout.calendar):
        for row in np.flatnonzero(np.isnan(windows.clock[:, -1])).tolist():
            warnings[row].append(
                "This model uses the calendar, and forecast without it. Send end or timestamps."
            )
    if horizon > layout.horizon:
        for row in range(len(windows)):
            warnings[row].append(
                f"Steps after {layout.horizon} were rolled forward from earlier forecasts, "
                "and their intervals are not calibrated."
            )
    return dict(warnings)


def _named(names: Sequence[str], chosen: Bools) -> str:
    return listed([names[index] for index in np.flatnonzero(chosen).tolist()])
