"""Rows with no readable time: blank lines, footnotes, totals and damage."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Bools
from cvaformer.data.errors import InputError
from cvaformer.data.reading import vocabulary
from cvaformer.data.reading.dates import Reading
from cvaformer.data.reading.numerals import looks_like_number
from cvaformer.data.reading.sheet import Sheet, is_text, tidy
from cvaformer.data.wording import counted, quoted

_MOST_UNLABELLED_TOTALS = 3  # above or below the data


def rows_with_times(sheet: Sheet, columns: tuple[str, ...], reading: Reading) -> Bools:
    """Which rows to keep. Blank lines, footnotes and totals go; a damaged time is refused."""
    unread = reading.unread
    if not reading.dated:
        unread[-1] |= _ends_with_total(sheet)  # a total of steps is a step too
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
        if has_numbers and not any(map(vocabulary.TOTAL.search, row.values())):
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


def _ends_with_total(sheet: Sheet) -> bool:
    labels = [cells for cells in sheet.columns.values() if is_text(cells) and len(cells) > 1]
    return any(
        vocabulary.TOTAL.match(str(cells[-1]))
        and pc.index(cells, cells[-1]).as_py() == len(cells) - 1
        for cells in labels
    )


def _unreadable(sheet: Sheet, columns: tuple[str, ...], place: int) -> InputError:
    if sheet.columns[columns[0]][place].as_py() in (None, ""):
        return InputError(
            f"{sheet.cell(columns[0], place)}. Fill in the time on every row, or remove the row."
        )
    others = "".join(f" and {quoted(sheet.columns[name][place].as_py())}" for name in columns[1:])
    return InputError(
        f"{sheet.cell(columns[0], place)}{others}, which cannot be read as a time. Correct it, "
        "or give --date-format (such as '%d/%m/%Y %H:%M') or another column as --time."
    )
