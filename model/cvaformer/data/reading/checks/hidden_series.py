"""Series that never share a time, so that no repeated time gives their id column away."""

import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells import vocabulary
from cvaformer.data.reading.cells.sheet import Sheet, sample_text
from cvaformer.data.reading.columns.ids import NO_ID, is_label_name, labels_of
from cvaformer.data.reading.columns.numbers import mostly_numbers
from cvaformer.data.reading.columns.time_columns import holds_dates, holds_times_of_day
from cvaformer.data.time.clock import DAY
from cvaformer.data.wording import listed, quoted

_FEWEST_ROWS = 4  # of a label, on average
_MOST_ROWS = 5000  # whose values are compared


def refuse_merged_series(
    sheet: Sheet,
    free: Sequence[str],
    id_names: Sequence[str],
    series: Ints,
    times: Ints,
    values: Floats,
) -> None:
    """Ask about a column whose labels split what was taken for one series into several."""
    names = [name for name in free if name not in id_names and _may_name_series(sheet, name)]
    if not names:
        return
    rows = np.flatnonzero(series == 0)  # one series is enough to tell
    rows = rows[np.argsort(times[rows], kind="stable")]
    for name in names:
        codes, labels = labels_of(sheet, name)
        codes, present = pd.factorize(codes[rows])
        labels = [labels[code] for code in present]
        if not 2 <= len(labels) <= len(rows) // _FEWEST_ROWS or _are_ordinary(labels):
            continue
        changes = np.flatnonzero(np.diff(codes))
        if len(changes) == len(labels) - 1:
            several = _jump_between_runs(values, rows, changes)
        else:
            top = rows[: max(_MOST_ROWS, _FEWEST_ROWS * len(labels))]
            several = _take_turns(codes[: len(top)], times[top], values[top])
        if several:
            ids = shlex.quote(",".join([*id_names, name]))
            raise InputError(
                f"The rows of {listed(labels, 3)} in {quoted(name)} look like separate series, "
                f"though they never share a time. Give --id {ids} if they are, or "
                f"--id {shlex.quote(','.join(id_names) or NO_ID)} if that column is only a label."
            )


def _may_name_series(sheet: Sheet, name: str) -> bool:
    cells = sheet.columns[name]
    if not is_label_name(name) and (
        vocabulary.mentions(name, vocabulary.CONDITION) or mostly_numbers(cells)
    ):
        return False
    varies = len(set(sample_text(cells))) > 1
    return varies and not holds_dates(cells) and not holds_times_of_day(cells)


def _are_ordinary(labels: Sequence[str]) -> bool:
    """Whether a label is blank, as no id is, or most are words such as "night" and "March"."""
    words = vocabulary.CONDITION_LABELS
    return "" in labels or 2 * sum(vocabulary.is_called(x, words) for x in labels) > len(labels)


def _take_turns(codes: Ints, times: Ints, values: Floats) -> bool:
    """Whether the labels alternate, each on a grid of its own, and the values do not run on."""
    changed = np.diff(codes) != 0
    order = np.argsort(codes, kind="stable")
    same = np.diff(codes[order]) == 0
    if changed.mean() < 0.5 or same.sum() < 2 * _FEWEST_ROWS:
        return False
    gaps = pd.Series(np.diff(times[order])[same])
    own_step = gaps.groupby(codes[order][1:][same]).transform("median")
    if np.mean((gaps - own_step).abs() <= 0.15 * own_step) < 0.8:
        return False
    days, count = own_step.median() / DAY, codes.max() + 1
    if (round(days) == 7 and count >= 5) or 360 < days < 370:  # weekdays, months or seasons
        return False
    across = _usual_change(np.diff(values, axis=0)[changed], 0.5)
    within = _usual_change(np.diff(values[order], axis=0)[same], 0.5)
    if round(days, 1) == 1:  # parts of a day take turns too, so the values must jump
        return bool((across > 2 * within).any())
    return bool((across > 0.8 * within).any())


def _jump_between_runs(values: Floats, rows: Ints, ends: Ints) -> bool:
    """Whether a variable moves to a new level, by far more than usual, at most runs' ends."""
    sample = np.setdiff1d(np.arange(0, len(rows) - 1, 1 + len(rows) // _MOST_ROWS), ends)
    usual = _usual_change(values[rows[sample + 1]] - values[rows[sample]], 0.9)
    # The middle one of three rows on each side, since one spike is not a new level.
    near = np.clip(ends[:100, None] + np.arange(-2, 4), 0, len(rows) - 1)
    sides = values[rows[near]].reshape(len(near), 2, 3, -1)  # (end, side, row, variable)
    before, after = np.sort(sides, axis=2)[:, :, 1].swapaxes(0, 1)
    step = np.fmin(np.abs(after - before), np.abs(sides[:, 1, 0] - sides[:, 0, -1]))
    # A price or a setting moves only in jumps, so it shows nothing.
    return bool(((_usual_change(step, 0.5) > 2.5 * usual) & (usual > 0)).any())


def _usual_change(changes: Floats, quantile: float) -> Floats:
    """Map (row, variable) to (variable,), with NaN where a variable has no value."""
    return pd.DataFrame(np.abs(changes)).quantile(quantile).to_numpy()
