"""Excel and OpenDocument workbooks, as a grid of text."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from cvaformer.data.errors import InputError
from cvaformer.data.reading.header import split_header
from cvaformer.data.reading.sheet import Sheet
from cvaformer.data.wording import quoted


def read_workbook(path: Path) -> Sheet:
    try:
        with CalamineWorkbook.from_path(path) as book:
            pages = {name: _rows(book, name) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again.") from error
    # A cover page or a summary often comes before the data.
    longest = max(map(len, pages.values()), default=0)
    if not longest:
        raise InputError("The workbook is empty. Export the table again.")
    name = next(name for name, rows in pages.items() if 2 * len(rows) > longest)
    columns = enumerate(zip_longest(*pages[name], fillvalue=""))
    sheet = split_header(
        pa.table({str(place): list(map(_text, cells)) for place, cells in columns})
    )
    if len(pages) > 1:
        sheet.notes.append(f"Read the sheet {quoted(name)}, one of {len(pages)} in the workbook.")
    return sheet


def _rows(book: CalamineWorkbook, name: str) -> Sequence[Sequence[object]]:
    # Empty rows at the top stay, so that messages give the row numbers that the user sees.
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal stops 1.234 from being taken for a number with a thousands point.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
