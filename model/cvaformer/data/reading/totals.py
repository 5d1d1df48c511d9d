"""Totals that carry a valid time, and so look like data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.numbers import NumberReader
from cvaformer.data.reading.rows import Rows
from cvaformer.data.reading.sheet import Sheet, is_text, matches
from cvaformer.data.reading.vocabulary import MEAN, SUM, TOTAL
from cvaformer.data.wording import counted

_EDGE = 3  # rows at either end
_FEWEST_PARTS = 10  # fewer may add up to the next value by chance
_SMALLEST_SUM = 100  # and so may sparse counts
_ONLY_A_SUM = rf"^\W*(?:grand )?(?:{SUM})[\W\d]*$"


def dated_totals(
    sheet: Sheet, time_names: Sequence[str], times: Ints, decimal: str | None
) -> Bools:
    """Which rows are totals. A remark may say "total" too, so one word is not enough."""
    marked, bare, means, totals = np.zeros((4, len(times)), bool)
    others = [name for name in sheet.columns if name not in time_names]
    # A table with totals anywhere starts or ends with one, which spares searching all the others.
    labels = [name for name in others if _has_total_at_an_end(sheet, name)]
    for cells in (sheet.columns[name] for name in labels):
        marked |= matches(cells, TOTAL.pattern)
        bare |= matches(cells, _ONLY_A_SUM)
        means |= matches(cells, rf"^\W*(?:{MEAN})\b")
    # A series named "Total" has a row for most times.
    if not labels or 2 * len(pd.unique(times[marked])) >= len(pd.unique(times)):
        return totals

    places = np.flatnonzero(marked)
    at_an_end = ((places < _EDGE) | (places >= len(times) - _EDGE)).all()
    averages = np.zeros_like(totals)
    for values in _numbers(sheet, others, decimal):
        data = values[~marked & ~np.isnan(values)]
        if not data.any():
            continue
        averages |= means & _agree(values, data.mean()) & (data.min() < data.max())
        # Flags add up by chance, so a total must dwarf its parts or have many.
        large = marked & (np.abs(values) > 2 * np.abs(data).max())
        many = np.count_nonzero(data) >= _FEWEST_PARTS
        totals |= (marked if many else large) & _agree(values, data.sum())
        totals |= large & bare & at_an_end
        # Subtotals add up to the total, and to twice that with a grand total among them.
        summed = float(np.nansum(values[marked & ~means]))
        few = large.any() and 3 * len(places) < len(times)
        if few and _agree(data.sum() * np.array([1, 2]), summed).any():
            totals |= marked
    if totals.any():
        # An ordinary day may be "average" too, so a mean goes only along with a total.
        totals |= averages & at_an_end
        sheet.notes.append(
            f"Left out {counted(int(totals.sum()), 'row')} of totals "
            f"(first: row {sheet.rows[totals][0]})."
        )
    return totals


def without_summed_last_row(rows: Rows, notes: list[str]) -> Rows:
    """A last row that adds up all the others is their total, whatever it is called."""
    last, above = rows.values[-1], rows.values[:-1]
    # A total dwarfs its neighbours, which spares adding up an ordinary table.
    dwarfs = np.abs(last) > 2 * np.nansum(np.abs(above[-2:]), axis=0)
    large = np.flatnonzero(dwarfs & ((np.abs(last) >= _SMALLEST_SUM) | (last != last.round())))
    parts = np.nan_to_num(above[:, large])
    summed = _agree(last[large], parts.sum(axis=0)) & ((parts != 0).sum(axis=0) >= _FEWEST_PARTS)
    if 2 * summed.sum() < max(1, np.isfinite(last).sum()) or rows.times.nunique() == 1:
        return rows
    notes.append(f"Left out the last row, {rows.name(-1)}, which is the total of the others.")
    return rows.where(np.arange(len(rows.times)) < len(above))


def _has_total_at_an_end(sheet: Sheet, name: str) -> bool:
    cells = sheet.columns[name]
    ends = cells[:_EDGE].to_pylist() + cells[-_EDGE:].to_pylist() if is_text(cells) else []
    return any(TOTAL.search(cell or "") for cell in ends)


def _numbers(sheet: Sheet, names: Sequence[str], decimal: str | None) -> list[Floats]:
    """The columns that can be read. What is wrong with the others is said later."""
    reader = NumberReader(replace(sheet, notes=[]), names, decimal, None, ())
    columns = []
    for name in names:
        with suppress(InputError):
            columns.append(reader.read(name))
    return columns


def _agree(values: Floats, total: float | Floats) -> Bools:
    return np.isclose(values, total, rtol=1e-3)  # the rows may be rounded
