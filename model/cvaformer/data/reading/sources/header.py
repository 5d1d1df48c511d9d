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
from cvaformer.data.reading.cells.periods import FEWEST, period_named, run_of_periods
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
    names, groups = head[header], [""] * len(head[0])
    above, below = head[:header][::-1], head[header + 1 : first]
    # A merged cell stands beside a blank name with a label under it, or else above that name.
    if below and any(below[0][1:]):
        cells = zip(names, _merged(names), below[0], strict=True)
        names = [left if under else name for name, left, under in cells]
    if above and sum(map(bool, above[0])) > 2:
        index = above[0][0] if vocabulary.mentions(above[0][0], vocabulary.TIME) else ""
        names = [name or over for name, over in zip(names, [index, *above[0][1:]], strict=True)]
    for row in below:  # as pandas puts the index's name on a row of its own
        if not any(row[1:]) and vocabulary.mentions(row[0], vocabulary.TIME):
            names = [row[0], *names[1:]]

    def apart(labels: list[str]) -> int:
        return len({*zip(names, labels, strict=True)})

    yearless = (
        [at for at, name in enumerate(names) if _is_part_of_year(name)] if above or below else []
    )
    for row in map(_merged, (*above[:1], *below, *above[1:])):
        years = {at: period_named(row[at]) for at in yearless}
        dated = {at: year.text for at, year in years.items() if year and year.grain == "year"}
        if len(dated) == len(yearless) >= FEWEST:
            names = [f"{dated[at]} {n}" if at in dated else n for at, n in enumerate(names)]
            yearless = []
        more = [" ".join(filter(None, pair)) for pair in zip(groups, row, strict=True)]
        groups = more if apart(more) > apart(groups) else groups
    return names, groups


def _is_part_of_year(name: str) -> bool:
    period, weekly = period_named(name), vocabulary.mentions(name, vocabulary.WEEK | {"w"})
    return bool(
        period and (period.kind in ("month", "quarter") or (period.kind == "step" and weekly))
    )


def _merged(row: list[str]) -> list[str]:
    """A merged cell labels the columns up to the next one."""
    return list(accumulate(row, lambda left, cell: cell or left, initial=""))[1:]


def _second_table(grid: pa.Table) -> tuple[int, int] | None:
    """The empty row after a time series, and the header of a table that does not continue it."""
    blank = np.arange(len(grid))
    for cells in grid.columns:
        cells = cells if len(blank) == len(grid) else cells.take(blank)
        blank = blank[np.asarray(pc.less(pc.binary_length(cells), 2).fill_null(True), bool)]
        if not len(blank):
            return None
    head = _rows(grid, 0, HEAD_ROWS)
    across = next((at for at, row in enumerate(head[:20]) if _dates_along(row)), len(grid))
    long = np.diff(blank, prepend=-1) > _SHORTEST_TABLE
    for end in blank[(long | (blank > across + 1)) & (blank < len(grid) - 2)][:50].tolist():
        empty, *below = _rows(grid, end, 12)
        if any(empty):
            continue
        again = [at for at, row in enumerate(below[:3], 1) if end > across and _dates_along(row)]
        if again and any(map(looks_like_number, head[across + 1] + head[across + 2])):
            return end, end + again[0]
        if end >= _SHORTEST_TABLE and (header := _other_header(grid[:end], below)):
            return end, end + header
    return None


def _other_header(grid: pa.Table, below: list[list[str]]) -> int | None:
    """Which of the rows below, from 1, heads data that does not continue the grid's times."""
    above = _rows(grid, len(grid) - _SHORTEST_TABLE, _SHORTEST_TABLE)
    keys = [at for at, cells in enumerate(zip(*above, strict=True)) if _are_times(cells)]
    data = next((at for at, row in enumerate(below) if "number" in map(_kind, row[:30])), 0)
    if not keys or not data or not any(below[data - 1][1:]):
        return None
    last, key = above[-1][keys[0]], below[data][keys[0]]
    alike = abs(len(key) - len(last)) < 2 and _kind(key) == _kind(last)
    repeats = pc.index(grid.column(keys[0]), key).as_py() >= 0
    renamed = below[data - 1] not in _rows(grid, 0, HEAD_ROWS)
    return data if not alike or (repeats and renamed) else None


def _dates_along(row: list[str]) -> bool:
    """Whether a row holds dates or years in turn, and no other numbers."""
    run = run_of_periods(row)
    years = [int(each.text) for each in run.values() if each.grain == "year"]
    dated = {each.kind for each in run.values()} == {"date"} and np.all(abs(np.diff(years)) == 1)
    return bool(dated) and all(at in run for at, cell in enumerate(row) if looks_like_number(cell))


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
        under = {kinds[at + 1][place] for place in timed}
        periods = all(period_named(row[place]) for place in timed)
        numbered = under == {"date"} and {kinds[at][place] for place in timed} == {"number"}
        over_words = periods and (under == {"text"} or numbered)
        whole = periods and "date" not in under and _is_a_run(row, timed, head[at - 1 : at])
        if over_words or whole:
            kinds[at] = {place: "text" if place in timed else k for place, k in kinds[at].items()}
        if len(timed) > 2 and not over_words:
            return


def _is_a_run(row: list[str], timed: list[int], above: list[list[str]]) -> bool:
    """Whether those cells are times in turn. A few numbers may be so by chance."""
    run = run_of_periods(row)
    kinds = {period.kind for at in timed if (period := period_named(row[at]))}
    if not run or kinds != {run[min(run)].kind}:
        return False
    if not (numbers := [int(each.text) for each in run.values() if each.text.isdecimal()]):
        return True
    if not 1700 < min(numbers) < 10_000:  # no years
        named = any(sum(map(bool, each)) >= sum(map(bool, row)) for each in above)
        if named or len(numbers) <= 3:
            return False
    steps, longest = np.diff(numbers), 10 if max(numbers) < 10_000 else 202401 - 202312
    return bool(np.abs(steps).max() <= longest) and len({*np.sign(steps).tolist()} - {0}) == 1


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
