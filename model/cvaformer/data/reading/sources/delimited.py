"""CSV and its relatives, as a grid of text."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, zip_longest
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet, matches
from cvaformer.data.reading.sources.header import HEAD_ROWS, split_header
from cvaformer.data.sources import Limits
from cvaformer.data.wording import listed, quoted

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_SEPARATORS = [",", ";", "\t", "|"]
# Comments may run to hundreds of lines. The last one stays, as it may be the header.
_COMMENTS = re.compile(rb"^(?:#.*\n)+(?=#)")
_GARBLED = re.compile(r"[\xa1-\xff]{3,}")  # no Western word has so many accents in a row
_HEAD_BYTES = 1 << 20


def read_delimited(data: bytes, encoding: str | None, legacy: str | None, limits: Limits) -> Sheet:
    """Unless `encoding` is given, text is Unicode or else in the `legacy` encoding."""
    data, found = _as_utf8(data, encoding, legacy or "cp1252")
    comments = b"".join(_COMMENTS.findall(data[:_HEAD_BYTES]))
    data, top_row = data[len(comments) :], comments.count(b"\n") + 1
    head = data[:_HEAD_BYTES].decode("utf-8-sig", "ignore").replace("\0", "")
    lines = list(islice(io.StringIO(head, None), HEAD_ROWS))
    if not head.strip():
        raise InputError("The file is empty. Export the table again.")
    guessed = encoding is None and found == "Windows-1252"
    if guessed and (garbled := [run for run in _GARBLED.findall(head) if len({*run}) > 1]):
        raise InputError(
            f"The text is not Unicode, and as Windows-1252 it reads {quoted(garbled[0], 20)}. Give "
            "its --encoding, such as gbk, shift_jis or cp1251."
        )
    separator = _separator(lines)
    try:
        rows = list(filter(None, csv.reader(lines, delimiter=separator)))
        _refuse_mixed_records(rows)
        width = mode([*map(len, rows)] or [1])
        if len(data) * max(map(len, rows), default=1) > limits.cells:  # else it cannot be too large
            limits.check_cells(max(map(len, rows)) * (data.count(b"\n") or data.count(b"\r")))
        tidy_grid = _one_row_a_line(data, separator, width)
        grid = _any_rows(data, separator, width, limits) if tidy_grid is None else tidy_grid
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            "The file is not valid CSV. Look for a quote that is never closed."
        ) from error
    sheet = split_header(grid, top_row)
    if tidy_grid is None and b'"' in data:
        _refuse_swallowed_rows(sheet, separator)
    if guessed:
        sheet.notes.append("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return replace(sheet, separator=separator)


def _as_utf8(data: bytes, encoding: str | None, legacy: str) -> tuple[bytes, str]:
    if encoding is None:
        if data.isascii() and b"\0" not in data[:4]:  # nothing to decode
            return data, "ascii"
        import chardet  # slow to import, and most tables are plain ASCII

        # A table is nearly all digits: too few letters to tell one legacy encoding from another.
        guess = chardet.detect(
            data,
            max_bytes=len(data),
            include_encodings=[*_UNICODE, legacy],
            no_match_encoding="utf-8",
        )
        encoding = guess["encoding"] or "utf-8"
    try:
        return data.decode(encoding).encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The file is not {encoding} text. Give its --encoding, such as cp1251 or shift_jis; "
            "or, if it is not text, export it as CSV, Parquet, JSON or Excel."
        ) from error


def _separator(lines: list[str]) -> str:
    sample = "\n".join(line[:500].rstrip("\n") for line in lines[:50])
    present = [separator for separator in _SEPARATORS if separator in sample]
    if len(present) < 2:
        return present[0] if present else ","
    import clevercsv  # takes longer to import than a small table takes to read

    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter in present else ","


def _refuse_mixed_records(rows: list[list[str]]) -> None:
    """In some formats a code at the start of each row says which cells follow."""
    widths = {row[0]: len(row) for row in rows}
    coded = len({*map(len, widths)}) == 1 and all(len(row) == widths[row[0]] for row in rows)
    if coded and 3 <= len({*widths.values()}) <= len(widths) <= min(10, len(rows) // 2):
        raise InputError(
            f"The file mixes kinds of record: rows that start with {listed([*widths], 4)} have "
            f"different columns. Keep one kind, such as {quoted(mode(row[0] for row in rows))}, "
            "under a header that names their columns."
        )


def _refuse_swallowed_rows(sheet: Sheet, separator: str) -> None:
    """A quote that is never closed makes one cell of all the rows after it."""
    between = f"[^{separator}\n]*"
    whole_row = f"\n(?:{between}[{separator}]){{{min(len(sheet.columns) - 1, 50)}}}"
    for name, cells in sheet.columns.items():
        if pc.any(pc.match_substring(cells, "\n")).as_py():
            swallowed = matches(cells, whole_row) & matches(cells, rf"\n.*\d[{separator}]")
            for place in np.flatnonzero(swallowed)[:1].tolist():
                raise InputError(
                    f"{sheet.cell(name, place)}: a quote there takes in the rows after it. "
                    "Close or remove the quote."
                )


def _parse(
    data: bytes, separator: str, width: int, on_uneven: Callable[[Any], str] | None = None
) -> pa.Table:
    names = [str(place) for place in range(width)]
    return arrow_csv.read_csv(
        pa.BufferReader(data),
        # With several threads, uneven rows would have no numbers.
        arrow_csv.ReadOptions(column_names=names, use_threads=not on_uneven, block_size=1 << 22),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=bool(on_uneven),
            ignore_empty_lines=False,
            invalid_row_handler=on_uneven,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _one_row_a_line(data: bytes, separator: str, width: int) -> pa.Table | None:
    """The quick way, for a file whose every line is a row of the same width."""
    try:
        grid = _parse(data, separator, width)
    except pa.ArrowInvalid:
        return None
    if b'"' not in data:
        return grid
    text = np.frombuffer(data, np.uint8)[:-1]
    blocks = np.array_split(text, 1 + len(text) // _HEAD_BYTES)
    lines = 1 + sum(np.count_nonzero(block == ord("\n")) for block in blocks)
    return grid if len(grid) == lines else None


def _any_rows(data: bytes, separator: str, width: int, limits: Limits) -> pa.Table:
    """Every row of the file in its place. A row with fewer cells than others is null at its end."""
    uneven: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    grid = _parse(data, separator, width, set_aside)
    if not uneven:
        return grid
    rows = [next(csv.reader([text], delimiter=separator), []) for text in uneven.values()]
    limits.check_cells(max(map(len, rows)) * (len(grid) + len(rows)))
    columns = list(zip_longest(*rows)) or [(None,) * len(rows)]
    rest = {str(place): pa.array(cells, pa.string()) for place, cells in enumerate(columns)}
    even = np.delete(np.arange(len(grid) + len(uneven)), list(uneven))
    places = np.argsort(np.append(even, list(uneven)), kind="stable")
    return pa.concat_tables([grid, pa.table(rest)], promote_options="default").take(places)
