"""Find the column names among the titles, details and units above a grid's data."""

import re
from collections.abc import Sequence
from itertools import accumulate
from statistics import mode
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data import vocabulary
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.numerals import looks_like_number
from cvaformer.data.reading.cells.periods import period_named, run_of_periods
from cvaformer.data.reading.cells.sheet import Sheet, matches, unique_names
from cvaformer.data.text import tidy
from cvaformer.data.time.dates import looks_like_date
from cvaformer.data.wording import counted

HEAD_ROWS = 100
_SHORTEST_TABLE = 4  # rows. Fewer above an empty row are details of the export

Kind = Literal["empty", "number", "date", "text"]

_UNIT = re.compile(r"^[(\[].*[)\]]$|^in |^-+$|[°%=/]|^[kMG]?Wh?$|^units?$|^yyyy", re.IGNORECASE)


def split_header(grid: pa.Table, top_row: int = 1) -> Sheet:
    """`top_row` is the number that the grid's first row has in its file."""
    second = _second_table(grid)
    grid = grid[: second[0]] if second else grid
    head = _rows(grid, 0, HEAD_ROWS)
    header, first = _locate(head)
    names, groups = _names(head, header, first) if header is not None else ([""] * len(head[0]), [])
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
    if second:
        sheet.notes.append(f"Left out a second table, which starts on row {top_row + second[1]}.")
    return sheet


def shows_times(grid: pa.Table) -> bool:
    """Whether numbers stand beside dates or years, or under them."""
    head = _rows(grid, 0, HEAD_ROWS)
    valued = [row for row in head if any(map(looks_like_number, row))]
    lines = [*head[:20], *zip(*(row[:8] for row in valued), strict=True)]
    runs = (run_of_periods(line) for line in lines)
    return len(valued) > 1 and any(each.kind != "number" for run in runs for each in run.values())


def _rows(grid: pa.Table, start: int, count: int) -> list[list[str]]:
    rows = zip(*(cells.slice(start, count).to_pylist() for cells in grid.columns), strict=True)
    return [[tidy(cell or "") for cell in row] for row in rows]


def _names(head: list[list[str]], header: int, first: int) -> tuple[list[str], list[str]]:
    """Each column's name, and what other rows of the header say to tell it from its namesakes."""
    names, groups = head[header].copy(), [""] * len(head[0])
    for row in head[header + 1 : first]:  # as pandas puts the index's name on a row of its own
        if not any(row[1:]) and vocabulary.mentions(row[0], vocabulary.TIME):
            names[0] = row[0]

    def apart(labels: list[str]) -> int:
        return len({*zip(names, labels, strict=True)})

    for row in (
        *head[max(header - 1, 0) : header],
        *head[header + 1 : first],
        *head[:header][::-1],
    ):
        # A merged cell labels the columns up to the next one.
        cells: list[str] = list(accumulate(row, lambda left, cell: cell or left))
        more = [" ".join(filter(None, pair)) for pair in zip(groups, cells, strict=True)]
        groups = more if apart(more) > apart(groups) else groups
    if (months := run_of_periods(names)) and all(groups[at][:4].isdigit() for at in months):
        # Months under their years, of which some occur only once.
        names = [f"{groups[at]} {name}" if at in months else name for at, name in enumerate(names)]
    return names, groups


def _second_table(grid: pa.Table) -> tuple[int, int] | None:
    """The empty row after a time series, and the header of a table that does not continue it."""
    blank = np.arange(len(grid))
    for cells in grid.columns:
        cells = cells if len(blank) == len(grid) else cells.take(blank)
        blank = blank[np.asarray(pc.less(pc.binary_length(cells), 2).fill_null(True), bool)]
        if not len(blank):
            return None
    blank = blank[(np.diff(blank, prepend=-1) > _SHORTEST_TABLE) & (blank < len(grid) - 2)]
    for end in blank[:50].tolist():
        above, (empty, *below) = (
            _rows(grid, end - _SHORTEST_TABLE, _SHORTEST_TABLE),
            _rows(grid, end, 12),
        )
        keys = [at for at, cells in enumerate(zip(*above, strict=True)) if _are_times(cells)]
        kinds = [{*map(_kind, row[:30])} - {"empty"} for row in below]
        data = next((at for at, each in enumerate(kinds) if "number" in each), 0)
        if any(empty) or not keys or not data or not any(below[data - 1][1:]):
            continue
        key, same = below[data][keys[0]], below[data - 1] in _rows(grid, 0, min(end, HEAD_ROWS))
        alike = abs(len(key) - len(above[-1][keys[0]])) < 2 and _kind(key) == _kind(
            above[-1][keys[0]]
        )
        again = pc.index(grid.column(keys[0])[:end], key).as_py() >= 0
        if not alike or (again and not same):
            return end, end + data
    return None


def _are_times(cells: Sequence[str]) -> bool:
    if all(cell.isdecimal() for cell in cells):
        return len({*np.sign(np.diff([*map(float, cells)])).tolist()} - {0}) == 1
    return all(_kind(cell) == "date" for cell in cells)


def _as_words(head: list[list[str]], kinds: list[dict[int, Kind]]) -> None:
    """Times along a header look like data. They stand above all other rows of numbers."""
    for at, row in enumerate(head[:-1]):
        timed = [place for place, kind in kinds[at].items() if kind in ("number", "date")]
        if len(timed) < 2:
            continue
        run, under = run_of_periods(row), [kinds[at + 1][place] for place in timed]
        cells = [row[place] for place in timed]
        over_words = {*under} == {"text"} and all(map(period_named, cells))
        years = [int(each.text) for each in run.values() if each.text.isdecimal()]
        steps = np.abs(np.diff(years))
        even = not years or (len(years) > 3 - (min(years) > 1700) and 0 < steps.max() <= 10)
        even &= not years or len({*np.sign(np.diff(years)).tolist()} - {0}) == 1
        named = (
            at > 0 and sum(map(bool, head[at - 1])) >= sum(map(bool, row)) and years[:1] < [1700]
        )
        whole = {*timed} <= run.keys() and even and "date" not in under and not (named and years)
        if over_words or whole:
            kinds[at] = {place: "text" if place in timed else k for place, k in kinds[at].items()}
        if len(timed) > 2 and not over_words:
            return


def _locate(head: list[list[str]]) -> tuple[int | None, int]:
    """The header's row, and the data's first."""
    width = min(len(head[0]), 30)  # both ends of a very wide table are enough to judge a row
    places = sorted({*range(width), *range(len(head[0]) - width, len(head[0]))})
    kinds = [{place: _kind(row[place]) for place in places} for row in head]
    _as_words(head, kinds)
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
