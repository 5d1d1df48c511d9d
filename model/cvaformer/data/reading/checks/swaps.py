"""Dates whose day and month a spreadsheet exchanged, as it does wherever the day is 12 or less."""

import numpy as np

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.time.clock import DAY
from cvaformer.data.time.dates import Reading

_MOST_DAYS = 20_000  # enough to judge a table
_NEIGHBOURS = 62  # days between two sure dates, at most, for them to vouch for the rows between


def refuse_swapped_dates(sheet: Sheet, columns: tuple[str, ...], reading: Reading) -> None:
    if reading.dated and (place := find_swapped_row(reading.clock_times)) is not None:
        raise InputError(
            f"{sheet.cell(columns[0], place)}, which fits the other rows only with its day and "
            "month exchanged. A spreadsheet does that to days up to the 12th: export the table "
            "again from its source, or give --date-format if the dates are right."
        )


def find_swapped_row(clock_times: Ints) -> int | None:
    """The first row of several that fit in only with their day and month exchanged."""
    days = clock_times // DAY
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
