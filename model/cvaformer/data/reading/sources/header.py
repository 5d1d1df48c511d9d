"""Find the column names among the titles, details and units above a grid's data."""

import re
from itertools import accumulate
from statistics import mode
from typing import Literal

import numpy as np
import pyarrow as pa

from cvaformer.data import vocabulary
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.numerals import looks_like_number
from cvaformer.data.reading.cells.sheet import Sheet, matches, unique_names
from cvaformer.data.text import tidy
from cvaformer.data.time.dates import looks_like_date
from cvaformer.data.wording import counted

HEAD_ROWS = 100

Kind = Literal["empty", "number", "date", "text"]

_UNIT = re.compile(r"^[(\[].*[)\]]$|^in |^-+$|[°%=/]|^[kMG]?Wh?$|^units?$|^yyyy", re.IGNORECASE)


def split_header(grid: pa.Table, top_row: int = 1) -> Sheet:
    """`top_row` is the number that the grid's first row has in its file."""
    top = zip(*(cells[:HEAD_ROWS].to_pylist() for cells in grid.columns), strict=True)
    head = [[tidy(cell or "") for cell in row] for row in top]
    header, first = _locate(head)
    names = head[header] if header is not None else [""] * grid.num_columns
    # A merged cell labels the columns up to the next one.
    groups = list(accumulate(head[header - 1] if header else (), lambda left, cell: cell or left))
    body = grid.slice(first)

    columns = {}
    for place, name in enumerate(unique_names(names, groups)):
        cells = body.column(place)
        if not names[place]:
            filled = np.flatnonzero(matches(cells, r"[\pL\pN]"))
            if not len(filled):
                continue
            if header is not None and not grid.column(place)[header].is_valid:
                raise InputError(
                    f"Row {top_row + first + filled[0]} has more cells than the header on row "
                    f"{top_row + header}. Name every column, and quote values that hold the "
                    'separator, such as "1,234".'
                )
        columns[name] = cells

    sheet = Sheet(columns, top_row + np.arange(first, len(grid)))
    if header is None:
        sheet.notes.append("The table has no header, so its columns are named by position.")
    elif skipped := sum(any(row) for row in head[:first]) + top_row - 2:
        sheet.notes.append(
            f"Took row {top_row + header} as the header and skipped "
            f"{counted(skipped, 'other row')} above the data."
        )
    return sheet


def _locate(head: list[list[str]]) -> tuple[int | None, int]:
    """The header's row, and the data's first."""
    width = min(len(head[0]), 30)  # both ends of a very wide table are enough to judge a row
    places = sorted({*range(width), *range(len(head[0]) - width, len(head[0]))})
    kinds = [{place: _kind(row[place]) for place in places} for row in head]
    usual = _usual_kinds(kinds)
    numeric = [place for place, kind in usual.items() if kind == "number"]
    dated = [place for place, kind in usual.items() if kind == "date"]
    if not numeric + dated:
        header = max(range(len(head)), key=lambda row: sum(map(bool, head[row])))
        return header, header + 1

    key = (dated or numeric)[0]
    others = [place for place in numeric if place != key]
    keyed = [row for row, cells in enumerate(kinds) if cells[key] == usual[key]]
    valued = [row for row, cells in enumerate(kinds) if "number" in map(cells.get, others)]
    # A detail such as "Exported,2024-01-31" has a date in the right place, but no numbers.
    first = next((row for row in keyed if row in valued), keyed[0])
    named = [place for place in usual if place != key] or [key]

    def rank(row: int) -> tuple[int, ...]:
        names = [head[row][place] for place in named if head[row][place]]
        units = sum(bool(_UNIT.search(cell)) for cell in head[row])
        words = (vocabulary.DATE, vocabulary.TIME)
        names_time = sum(vocabulary.mentions(head[row][key], each) for each in words)
        return len(names), len(set(names)), names_time, -units, row

    above = [row for row in range(first) if row not in keyed and rank(row)[0]]
    # Names may be numbers, as pandas writes them, but not right below a row of words.
    above = [row for row in above if "text" in kinds[row].values() or row - 1 not in above]
    if not above:
        return None, keyed[0]
    header = max(above, key=rank)
    # A row of units has neither a time nor numbers. Anything else is for the later checks.
    return header, min(row for row in keyed + valued if row > header)


def _usual_kinds(kinds: list[dict[int, Kind]]) -> dict[int, Kind]:
    """What each column holds in the rows that look most like data."""
    counts = [min(2, sum(kind in ("number", "date") for kind in row.values())) for row in kinds]
    data = [row for row, count in zip(kinds, counts, strict=True) if count == max(counts)][::-1]
    filled = {place: [row[place] for row in data if row[place] != "empty"] for place in kinds[0]}
    return {place: mode(cells) for place, cells in filled.items() if 5 * len(cells) > len(data)}


def _kind(cell: str) -> Kind:
    if cell.lower() in vocabulary.MISSING:
        return "empty"
    if looks_like_number(cell):
        return "number"
    return "date" if looks_like_date(cell) else "text"
