"""What is wrong with a window, or worth telling its sender."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.gaps import fill_forward
from cvaformer.data.layout import Layout
from cvaformer.data.screening import LASTING
from cvaformer.data.windows import Windows
from cvaformer.data.wording import listed, moment, named_cell, some_of

LARGEST_VALUE = 1e100  # its square, summed over a window, still fits a float64
MOST_NAMED = 3  # values in one warning
STOPPED_ROWS = 6
NEAR_ZERO = 0.15  # of a window's largest value
FAR_SHARE = 0.1  # of a window. Fewer values outside the trained range are a spike, unless they last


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


def find_warnings(
    layout: Layout, screened: Windows, windows: Windows, horizon: int
) -> dict[int, list[str]]:
    """What the sender of each window should know, by position. `windows` are as they came."""
    warnings: dict[int, list[str]] = defaultdict(list)
    missing = np.isnan(windows.past)  # (window, variable, lookback)
    if missing.any():
        rows = layout.lookback - missing.all(axis=1).argmin(axis=1)
        counts = layout.lookback - missing.sum(axis=2)
        gaps = (rows[:, None] - counts).clip(0)
        naive = counts[:, : len(layout.targets)] < layout.min_history
        for row in np.flatnonzero((rows < layout.lookback) & (not layout.any_length)).tolist():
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
    stopped = find_stopped(layout, screened)
    for row in np.flatnonzero(stopped.any(axis=1)).tolist():
        warnings[row].append(
            f"The readings have stopped at 0 for {_named(layout.columns, stopped[row])}, so "
            "that is the forecast. If the feed is at fault, send null."
        )
    if any(layout.calendar) or layout.holidays:
        for row in np.flatnonzero(np.isnan(windows.clock[:, -1])).tolist():
            warnings[row].append(
                "This model uses the calendar, and forecast without it. Send end or timestamps."
            )
    if horizon > layout.horizon:
        for row in range(len(windows)):
            warnings[row].append(
                f"Steps after {layout.horizon} were rolled forward from earlier forecasts, "
                "and their intervals are widened by rule, not calibrated."
            )
    return dict(warnings)


def find_stopped(layout: Layout, windows: Windows) -> Bools:
    """(window, target): those that were never near 0, and have now been 0 for some rows."""
    past = windows.past[:, : len(layout.targets)]
    stopped: Bools = layout.never_zero & (past[..., -2 * STOPPED_ROWS :] == 0).any(axis=-1)
    if stopped.any():
        sizes = np.abs(fill_forward(past[stopped]))
        near = sizes <= NEAR_ZERO * np.fmax.reduce(sizes, axis=-1, keepdims=True)
        # So the rows near 0 are exactly 0, and one run.
        one_run = (np.diff(near).sum(axis=-1) == 1) & (near == (sizes == 0)).all(axis=-1)
        stopped[stopped.copy()] = one_run & near[:, -STOPPED_ROWS:].all(axis=-1)
    return stopped


def set_aside_wild(layout: Layout, windows: Windows) -> tuple[Windows, dict[int, str]]:
    """The windows with their wild values missing, and a warning for each that had any."""
    if layout.screening is None:
        return windows, {}
    values = _whole(layout, windows)
    # The recent rows are judged among themselves, as in training. A longer look-back has a wider
    # range, in which a wild value could hide.
    first, stop = layout.lookback - layout.recent.lookback, layout.lookback
    wild = layout.screening.find(values[..., first:], layout.columns)
    if first:
        wild = np.concatenate(
            [layout.screening.find(values, layout.columns)[..., :first], wild], -1
        )
    recent, found = windows.past[..., first:], wild[..., first:stop]
    rest = np.where(found, np.nan, recent) if found.any() else recent
    found |= layout.screening.find_jumps(rest, layout.columns, max(layout.grid.seasons, default=0))
    if not wild.any():
        return windows, {}
    told = {
        row: f"Set aside as impossible, and treated as missing: {cells}."
        for row, cells in _cells(layout, windows, values, wild).items()
    }
    values = np.where(wild, np.nan, values)
    future = values[:, layout.known_part, layout.lookback :]
    past = values[..., : layout.lookback]
    return replace(windows, past=past, future=future if layout.known else windows.future), told


def find_unfamiliar(layout: Layout, windows: Windows, ranges: Floats) -> dict[int, str]:
    """A warning for each window that is far from `ranges`, (variable, lowest and highest)."""
    values, lookback = _whole(layout, windows), layout.lookback
    far = (values < ranges[:, :1]) | (values > ranges[:, 1:])
    if not far.any():
        return {}
    counts = (~np.isnan(windows.past)).sum(axis=-1)
    lasts = far[..., lookback - LASTING : lookback].all(axis=-1) | far[..., lookback:].any(axis=-1)
    far &= (lasts | (far.sum(axis=-1) > FAR_SHARE * counts))[..., None]
    first = far & (far.cumsum(axis=-1) == 1)
    return {
        row: f"Far outside what this model was trained on, from {cells}. Is the feed right?"
        for row, cells in _cells(layout, windows, values, first).items()
    }


def _whole(layout: Layout, windows: Windows) -> Floats:
    """(window, variable, row): the past, and then the future if any variable's is known."""
    if not layout.known:
        return windows.past
    future = np.full((*windows.past.shape[:2], windows.future.shape[-1]), np.nan)
    future[:, -len(layout.known) :] = windows.future
    return np.concatenate([windows.past, future], axis=-1)


def _cells(layout: Layout, windows: Windows, values: Floats, chosen: Bools) -> dict[int, str]:
    """By window: its latest `chosen` cells in words."""
    found = {}
    for row in np.flatnonzero(chosen.any(axis=(1, 2))).tolist():
        places, variables = np.nonzero(chosen[row].T)
        steps, end = places[-MOST_NAMED:] + 1 - layout.lookback, windows.ends[row]
        if end is None:
            times = [
                f"step {step:+} from the last row" if step else "the last row" for step in steps
            ]
        else:
            times = list(map(moment, layout.grid.shift(pd.Index([end]), steps)))
        cells = zip(variables[-MOST_NAMED:], places[-MOST_NAMED:], times, strict=True)
        named = [named_cell(layout.columns[at], values[row, at, t], time) for at, t, time in cells]
        found[row] = some_of(named, len(places))
    return found


def _named(names: Sequence[str], chosen: Bools) -> str:
    return listed([names[index] for index in np.flatnonzero(chosen).tolist()])
