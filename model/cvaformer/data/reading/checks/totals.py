"""Rows that are not data: blank lines, footnotes, and totals with or without a valid time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading.cells.numerals import looks_like_number
from cvaformer.data.reading.cells.sheet import Sheet, is_text, matches
from cvaformer.data.reading.columns.numbers import NumberReader
from cvaformer.data.series import Rows
from cvaformer.data.text import tidy
from cvaformer.data.time.dates import Reading
from cvaformer.data.vocabulary import MEAN, SUM, TOTAL
from cvaformer.data.wording import counted, quoted

_EDGE = 3  # rows at either end
_FEWEST_PARTS = 10  # fewer may add up to the next value by chance
_SMALLEST_SUM = 100  # and so may sparse counts
_ONLY_A_SUM = rf"^\W*(?:grand )?(?:{SUM})[\W\d]*$"
_MOST_UNLABELLED_TOTALS = 3  # above or below the data


def dated_totals(sheet: Sheet, time_names: Sequence[str], times: Ints) -> Bools:
    """Which rows are totals. A remark may say "total" too, so one word is not enough."""
    marked, bare, means, totals = np.zeros((4, len(times)), bool)
    others = [name for name in sheet.columns if name not in time_names]
    # A table with totals anywhere starts or ends with one, which spares searching all the others.
    labels = [name for name in others if _total_labels(sheet, name)]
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
    for values in _numbers(sheet, others):
        data = values[~marked & ~np.isnan(values)]
        if not data.any():
            continue
        averages |= means & _agree(values, float(data.mean())) & (data.min() < data.max())
        # Flags add up by chance, so a total must dwarf its parts or have many.
        large = marked & (np.abs(values) > 2 * np.abs(data).max())
        many = np.count_nonzero(data) >= _FEWEST_PARTS
        totals |= (marked if many else large) & _agree(values, float(data.sum()))
        totals |= large & bare & at_an_end
        # Subtotals add up to the total, and to twice that with a grand total among them.
        summed = float(np.nansum(values[marked & ~means]))
        few = large.any() and 3 * len(places) < len(times)
        if few and _agree(data.sum() * np.array([1, 2]), summed).any():
            totals |= marked
    if totals.any():
        # An ordinary day may be "average" too, so a mean goes only along with a total.
        totals |= averages & at_an_end
        rows = sheet.rows[totals]
        sheet.notes.append(
            f"Left out {counted(len(rows), 'row')} of totals (first: row {rows[0]})."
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


def _numbers(sheet: Sheet, names: Sequence[str]) -> list[Floats]:
    """The columns that can be read. What is wrong with the others is said later."""
    reader = NumberReader(replace(sheet, notes=[], remembered=TableOptions()), names, ())
    columns = []
    for name in names:
        with suppress(InputError):
            columns.append(reader.read(name))
    return columns


def _agree(values: Floats, total: float | Floats) -> Bools:
    return np.isclose(values, total, rtol=1e-3)  # the rows may be rounded


def rows_with_times(sheet: Sheet, columns: tuple[str, ...], reading: Reading) -> Bools:
    """Which rows to keep. Blank lines, footnotes and totals go; a damaged time is refused."""
    unread = reading.unread
    if not reading.dated and (last := len(unread) - 1):
        # A total of steps is a step too, so it is known by a label that no other row has.
        for name, cells in sheet.columns.items():
            labels = filter(TOTAL.match, _total_labels(sheet, name))
            unread[last] |= any(pc.index(cells, label).as_py() == last for label in labels)
    if not unread.any():
        return ~unread
    if unread.all():
        raise _unreadable(sheet, columns, 0)
    first, last = np.flatnonzero(~unread)[[0, -1]]
    places = np.flatnonzero(unread)
    texts = [cells.cast(pa.string()).to_pylist() for cells in sheet.where(unread).columns.values()]
    left_out, unlabelled = [], 0
    for place, *cells in zip(places.tolist(), *texts, strict=True):
        row = {name: tidy(cell or "") for name, cell in zip(sheet.columns, cells, strict=True)}
        if not any(row.values()):
            continue
        left_out.append(sheet.rows[place])
        inside = first < place < last
        if inside and _is_another_header(row, columns[0]):
            raise InputError(
                f"Row {sheet.rows[place]} is a header with other columns, or in another order. "
                "Give all the rows the same columns."
            )
        has_numbers = any(looks_like_number(row[name]) for name in row if name not in columns)
        if has_numbers and not any(map(TOTAL.search, row.values())):
            unlabelled += 1
            has_digits = any(map(str.isdigit, row[columns[0]]))
            if inside or has_digits or unlabelled > _MOST_UNLABELLED_TOTALS:
                raise _unreadable(sheet, columns, place)
    if left_out:
        sheet.notes.append(
            f"Left out {counted(len(left_out), 'row')} with no time, such as a total or a "
            f"footnote (first: row {left_out[0]})."
        )
    return ~unread


def _is_another_header(row: dict[str, str], time_name: str) -> bool:
    # A name may have grown at its end, to tell it from a namesake.
    differs = any(not name.casefold().startswith(cell.casefold()) for name, cell in row.items())
    return differs and time_name in row.values()


def _total_labels(sheet: Sheet, name: str) -> list[str]:
    """The cells at the column's two ends that mention a total."""
    cells = sheet.columns[name]
    ends = cells[:_EDGE].to_pylist() + cells[-_EDGE:].to_pylist() if is_text(cells) else []
    return [cell for cell in ends if TOTAL.search(cell or "")]


def _unreadable(sheet: Sheet, columns: tuple[str, ...], place: int) -> InputError:
    cell = sheet.cell(columns[0], place)
    if sheet.columns[columns[0]][place].as_py() in (None, ""):
        return InputError(f"{cell}. Fill in the time on every row, or remove the row.")
    others = "".join(f" and {quoted(sheet.columns[name][place].as_py())}" for name in columns[1:])
    return InputError(
        f"{cell}{others}, which cannot be read as a time. Correct it, "
        "or give --date-format (such as '%d/%m/%Y %H:%M') or another column as --time."
        + (" For a year of 13 periods, give --freq step." if "'13'" in others else "")
    )
