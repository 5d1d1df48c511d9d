"""Stop at signs of a misreading: several series taken for one, or days and months exchanged."""

import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvaformer.data import vocabulary
from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.columns.ids import NO_ID, is_label_name, labels_of
from cvaformer.data.reading.columns.numbers import mostly_numbers
from cvaformer.data.reading.columns.time_columns import holds_times, varies
from cvaformer.data.series import Rows
from cvaformer.data.time import clock
from cvaformer.data.time.dates import Reading
from cvaformer.data.wording import listed, quoted

_FEWEST_ROWS = 4  # of a label, on average
_MOST_ROWS = 5000  # whose values are compared
_MOST_DAYS = 20_000  # enough to judge a table
_NEIGHBOURS = 62  # days between two sure dates, at most, for them to vouch for the rows between


def refuse_merged_series(
    sheet: Sheet, table: Rows, free: Sequence[str], id_names: Sequence[str]
) -> None:
    """Ask about a column whose labels may name series that never share a time."""
    names = [name for name in free if name not in id_names and _may_name_series(sheet, name)]
    if not names:
        return
    times, values = clock.instants(table.times), table.values
    rows = np.flatnonzero(table.series == 0)  # one series is enough to tell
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
    return varies(sheet, name) and not holds_times(cells)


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
    days, count = own_step.median() / clock.DAY, codes.max() + 1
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
    step = np.fmin(np.abs(after - before), np.abs(sides[:, 1, 0] - sides[:, 0, -1]), dtype=float)
    # A price or a setting moves only in jumps, so it shows nothing.
    return bool(((_usual_change(step, 0.5) > 2.5 * usual) & (usual > 0)).any())


def _usual_change(changes: Floats, quantile: float) -> Floats:
    """Map (row, variable) to (variable,), with NaN where a variable has no value."""
    return pd.DataFrame(np.abs(changes)).quantile(quantile).to_numpy()


def refuse_swapped_dates(sheet: Sheet, columns: tuple[str, ...], reading: Reading) -> None:
    if reading.dated and (place := find_swapped_row(reading.clock_times)) is not None:
        raise InputError(
            f"{sheet.cell(columns[0], place)}, which fits the other rows only with its day and "
            "month exchanged. A spreadsheet does that to days up to the 12th: export the table "
            "again from its source, or give --date-format if the dates are right."
        )


def find_swapped_row(clock_times: Ints) -> int | None:
    """The first row of several that fit in only with their day and month exchanged."""
    days = clock_times // clock.DAY
    rows = np.flatnonzero(np.diff(days, prepend=days[0] - 1))[:_MOST_DAYS]
    days = days[rows]
    months = days.view("datetime64[D]").astype("datetime64[M]")
    day, month = days - _first_day(months), months.view(np.int64) % 12  # both from 0
    sure = day >= 12
    if sure.all() or not sure.any():
        return None
    swapped = np.where(sure, days, _first_day(months + (day - month).view("m8[M]")) + month)
    for find in (_out_of_order, _out_of_span):
        if (wrong := find(days, swapped, sure)).any():
            return int(rows[np.argmax(wrong)])
    return None


def _out_of_order(days: Ints, swapped: Ints, sure: Bools) -> Bools:
    """Rows that lie between the sure dates above and below them only once they are swapped."""
    anchors = days[sure]
    above = anchors[np.maximum(np.cumsum(sure) - 1, 0)]
    below = anchors[np.minimum(np.cumsum(sure), len(anchors) - 1)]
    if np.sign(np.diff(anchors)).sum() < 0:  # newest first
        above, below = below, above
    astray = (above < below) & (below - above <= _NEIGHBOURS) & ((days < above) | (days > below))
    mended: Bools = astray & (above < swapped) & (swapped < below)
    # In a shuffled table a swap mends a few rows by chance.
    return mended & (len(np.unique(days[mended])) >= 3 and mended.sum() > 0.8 * astray.sum())


def _out_of_span(days: Ints, swapped: Ints, sure: Bools) -> Bools:
    """Rows that scatter the table over the year. This holds when it has been sorted since."""
    written, mended = np.unique(days), np.unique(swapped)
    outside: Bools = (days < mended[0]) | (days > mended[-1])
    # Real dates are sure three times in five; monthly ones early in the month never are.
    if len(np.unique(days[outside])) < 6 or 3 * len(np.unique(days[sure])) < len(written):
        return np.zeros_like(sure)
    return outside & bool(2 * np.diff(mended).max() < np.diff(written).max())


def _first_day(months: np.ndarray) -> Ints:
    return months.astype("datetime64[D]").view(np.int64)
