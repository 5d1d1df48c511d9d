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


def rows_with_times(sheet: Sheet, columns: tuple[str, ...], reading: Reading) -> Bools:
    """Which rows to keep. Blank lines, footnotes and totals go; a damaged time is refused."""
    unread = reading.unread
    if not reading.dated:
        unread[-1] |= _ends_with_total(sheet)  # a total of steps is a step too
    if not unread.any():
        return ~unread
    strays = sheet.where(unread)
    texts = {
        name: [tidy(cell or "") for cell in cells.cast(pa.string()).to_pylist()]
        for name, cells in strays.columns.items()
    }
    with_values = []
    for place in range(len(strays.rows)):
        row = {name: cells[place] for name, cells in texts.items()}
        if set(row.values()) == set(row) and list(row.values()) != list(row):
            raise InputError(
                f"Row {strays.rows[place]} repeats the header with its columns in another order. "
                "Give all the rows one order of columns."
            )
        if not any(looks_like_number(row[name]) for name in row if name not in columns):
            continue
        is_total = any(vocabulary.TOTAL.search(cell) for cell in row.values())
        written = any(letter.isdigit() for letter in row[columns[0]])
        with_values.append(place)
        if (written and not is_total) or len(with_values) > max(3, len(unread) // 5):
            raise _unreadable(strays, columns, place)
    if unread.all():
        raise _unreadable(sheet, columns, 0)
    if with_values:
        sheet.notes.append(
            f"Left out {counted(len(with_values), 'row')} with numbers but no time, such as a "
            f"total (first: row {strays.rows[with_values[0]]})."
        )
    elif worded := np.flatnonzero([any(row) for row in zip(*texts.values(), strict=True)]).tolist():
        sheet.notes.append(
            f"Left out {counted(len(worded), 'row')} with neither a time nor numbers "
            f"(first: row {strays.rows[worded[0]]})."
        )
    return ~unread


def _ends_with_total(sheet: Sheet) -> bool:
    labels = [cells for cells in sheet.columns.values() if is_text(cells) and len(cells) > 1]
    return any(
        vocabulary.TOTAL.match(str(cells[-1]))
        and pc.index(cells, cells[-1]).as_py() == len(cells) - 1
        for cells in labels
    )


def _unreadable(sheet: Sheet, columns: tuple[str, ...], place: int) -> InputError:
    others = "".join(f" and {quoted(sheet.columns[name][place].as_py())}" for name in columns[1:])
    return InputError(
        f"{sheet.cell(columns[0], place)}{others}, which cannot be read as a time. Correct it, "
        "or give --date-format (such as '%d/%m/%Y %H:%M') or another column as --time."
    )
