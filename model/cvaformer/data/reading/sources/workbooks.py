"""The sheet of a workbook that holds the table."""

import io
import re
import zipfile
from dataclasses import replace
from itertools import zip_longest
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from cvaformer.data.errors import InputError, TooLargeTableError
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.sources.header import HEAD_ROWS, shows_times, split_header
from cvaformer.data.sources import Limits
from cvaformer.data.text import find_name
from cvaformer.data.wording import listed, quoted

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</)')
_CELLS_A_VALUE = 8  # a workbook's cell takes the room of this many
_SPARSEST, _SMALL_SHEET = 50, 1_000_000  # cells that a sheet spans, for each filled one and in all


def read_workbook(data: bytes, asked: str | None, remembered: str | None, limits: Limits) -> Sheet:
    # Imported here, so that the service can do without a reader of workbooks.
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            every, sprawling = book.sheet_names, _sprawling(data, limits)
            named = find_name(asked or remembered or "", every)
            if asked is not None and named is None:
                raise InputError(f"--sheet names {quoted(asked)}. The sheets are {listed(every)}.")
            names = [named] if named else every
            pages = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in names
                if name not in sprawling
            }
            lengths = {name: page.height * page.width for name, page in pages.items()}
            for name in (name for name in names if name in sprawling):
                if sprawling[name][0] > max(lengths.values(), default=0):
                    raise TooLargeTableError(sprawling[name][1])
            name = _choose(pages) if len(pages) > 1 else next(iter(pages))
            sheet = split_header(_grid(pages[name]))
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook: {error}. Save it again.") from error
    if len(names) == 1 and not named:
        return sheet
    if not named:
        others = listed([each for each in every if each != name])
        sheet.notes.append(f"Read the sheet {quoted(name)}. To read {others}, give --sheet.")
    return replace(sheet, name=name)


def _choose(pages: dict[str, Any]) -> str:
    """A cover page, a list of codes or a summary often comes before the data."""
    timed = {n: p for n, p in pages.items() if p.height and shows_times(_grid(p, HEAD_ROWS))}
    longest = max(page.height for page in (timed or pages).values())
    return next(name for name, page in (timed or pages).items() if 2 * page.height >= longest)


def _grid(page: Any, most: int | None = None) -> pa.Table:
    # Empty rows at the top stay, so that messages give the row numbers that the user sees.
    rows = page.to_python(skip_empty_area=False, nrows=most)
    if not rows:
        raise InputError("The workbook is empty. Export the table again.")
    columns = [list(map(_text, cells)) for cells in zip_longest(*rows, fillvalue="")]
    return pa.table({str(place): cells for place, cells in enumerate(columns)})


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal stops 1.234 from being taken for a number with a thousands point.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def _sprawling(data: bytes, limits: Limits) -> dict[str, tuple[int, str]]:
    """The sheets of an xlsx file that are too large to load: their filled cells, and why.

    Loading takes memory for every cell up to the farthest one.
    """
    found = {}
    for name, xml in _sheets_as_xml(data).items():
        filled, bottom, right = 0, (0, b""), (0, b"", b"")
        for letters, row in map(re.Match.groups, _FILLED_CELL.finditer(xml)):
            filled += 1
            bottom, right = (
                max(bottom, (int(row), letters)),
                max(right, (len(letters), letters, row)),
            )
        width = sum((letter - 64) * 26**place for place, letter in enumerate(right[1][::-1]))
        if bottom[0] * width > max(_SMALL_SHEET, _SPARSEST * filled):
            far = dict.fromkeys([f"{bottom[1].decode()}{bottom[0]}", b"".join(right[1:]).decode()])
            cell = [*far][0 if bottom[0] > filled else -1]
            cure = "Delete that cell's row and column, and save it again."
            found[name] = filled, f"The sheet {quoted(name)} has a stray value in {cell}. {cure}"
        else:
            limits.check_cells(_CELLS_A_VALUE * bottom[0] * width, "The sheet counts as")
    return found


def _sheets_as_xml(data: bytes) -> dict[str, bytes]:
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        try:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            paths = {link.get("Id"): link.attrib["Target"].split("xl/")[-1] for link in links}
            return {
                sheet.attrib["name"]: archive.read(f"xl/{paths[link]}")
                for sheet in book.iterfind(".//{*}sheet")
                for key, link in sheet.items()
                if key.endswith("}id")
            }
        except (KeyError, ElementTree.ParseError) as error:
            raise zipfile.BadZipFile("the workbook is damaged") from error
