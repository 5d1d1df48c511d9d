"""CSV and its relatives, as a grid of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cvaformer.data.errors import InputError
from cvaformer.data.reading.header import HEAD_ROWS, split_header
from cvaformer.data.reading.sheet import Sheet, matches

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_SEPARATORS = [",", ";", "\t", "|"]
# Comments may run to hundreds of lines. The last one stays, as it may be the header.
_COMMENTS = re.compile(rb"^(?:#.*\n)+(?=#)")
_HEAD_BYTES = 1 << 20


def read_delimited(data: bytes, encoding: str | None, legacy: str | None) -> Sheet:
    data, found = _as_utf8(data, encoding, legacy or "cp1252")
    comments = b"".join(_COMMENTS.findall(data[:_HEAD_BYTES]))
    data, top_row = data[len(comments) :], comments.count(b"\n") + 1
    head = data[:_HEAD_BYTES].decode("utf-8-sig", "ignore").replace("\0", "")
    lines = list(islice(io.StringIO(head, None), HEAD_ROWS))
    if not head.strip():
        raise InputError("The file is empty. Export the table again.")
    separator = _separator(lines)
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if row)
        grid = _grid(data, separator, widths.most_common(1)[0][0] if widths else 1)
    except csv.Error as error:
        raise InputError(f"The file is not valid CSV ({error}). Check its quotes.") from error
    sheet = split_header(grid, top_row)
    if b'"' in data:
        _refuse_swallowed_rows(sheet, separator)
    if encoding is None and found == "Windows-1252":
        sheet.notes.append("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return replace(sheet, separator=separator)


def _as_utf8(data: bytes, encoding: str | None, legacy: str) -> tuple[bytes, str]:
    if encoding is None:
        if data.isascii() and b"\0" not in data[:4]:  # nothing to decode
            return data, "ascii"
        import chardet  # here, so that the service can do without it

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
            "or, if it is Parquet, Excel or compressed, the usual ending of its name."
        ) from error


def _separator(lines: list[str]) -> str:
    sample = "\n".join(line[:500].rstrip("\n") for line in lines[:50])
    present = [separator for separator in _SEPARATORS if separator in sample]
    if len(present) < 2:
        return present[0] if present else ","
    import clevercsv  # takes longer to import than a small table takes to read

    dialect = clevercsv.Detector().detect(sample, delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter in present else ","


def _refuse_swallowed_rows(sheet: Sheet, separator: str) -> None:
    """A quote that is never closed makes one cell of all the rows after it."""
    between = f"[^{separator}\n]*"
    whole_row = f"\n(?:{between}[{separator}]){{{min(len(sheet.columns) - 1, 50)}}}"
    for name, cells in sheet.columns.items():
        if pc.any(pc.match_substring(cells, "\n")).as_py():
            swallowed = matches(cells, whole_row) & matches(cells, rf"\n.*\d[{separator}]")
            for place in np.flatnonzero(swallowed)[:1]:
                raise InputError(
                    f"{sheet.cell(name, place)}: a quote there takes in the rows after it. "
                    "Close or remove the quote."
                )


def _grid(data: bytes, separator: str, width: int) -> pa.Table:
    """Every row of the file in its place. A row with fewer cells than others is null at its end."""
    uneven: dict[int, list[str]] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number - 1] = next(csv.reader([row.text], delimiter=separator), [])
        return "skip"

    def parse(handler: Callable[[arrow_csv.InvalidRow], str] | None) -> pa.Table:
        names = [str(place) for place in range(width)]
        return arrow_csv.read_csv(
            pa.BufferReader(data),
            # With several threads, the rows that are set aside would have no numbers.
            arrow_csv.ReadOptions(column_names=names, use_threads=not handler, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    with suppress(pa.ArrowInvalid):
        return parse(None)
    grid = parse(set_aside)
    rest = {
        str(place): pa.array(
            [row[place] if place < len(row) else None for row in uneven.values()], pa.string()
        )
        for place in range(max(1, *map(len, uneven.values())))
    }
    is_uneven = np.zeros(len(grid) + len(uneven), bool)
    is_uneven[list(uneven)] = True
    places = np.where(is_uneven, len(grid) + np.cumsum(is_uneven), np.cumsum(~is_uneven)) - 1
    return pa.concat_tables([grid, pa.table(rest)], promote_options="default").take(places)
