"""CSV and its relatives, as a grid of text."""

import csv
import io
from collections import Counter
from dataclasses import replace
from itertools import islice

import charset_normalizer
import clevercsv
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cvaformer.data.errors import InputError
from cvaformer.data.reading.header import HEAD_ROWS, split_header
from cvaformer.data.reading.sheet import Sheet

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_SEPARATORS = [",", ";", "\t", "|"]
_HEAD_BYTES = 1 << 20


def read_delimited(data: bytes, encoding: str | None, legacy: str | None) -> Sheet:
    data, found = _as_utf8(data, encoding, legacy or "cp1252")
    lines = list(islice(io.StringIO(data[:_HEAD_BYTES].decode(errors="ignore"), None), HEAD_ROWS))
    if not data.strip():
        raise InputError("The file is empty. Export the table again.")
    separator = _separator(lines)
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if row)
        grid = _grid(data, separator, widths.most_common(1)[0][0] if widths else 1)
    except csv.Error as error:
        raise InputError(f"The file is not valid CSV ({error}). Check its quotes.") from error
    sheet = split_header(grid)
    if encoding is None and found == "cp1252":
        sheet.notes.append("Read the text as Windows-1252. If names look wrong, give --encoding.")
    return replace(sheet, separator=separator)


def _as_utf8(data: bytes, encoding: str | None, legacy: str) -> tuple[bytes, str]:
    if encoding is None:
        # A table is nearly all digits: too few letters to tell one legacy encoding from another.
        choices = [*_UNICODE, legacy]
        best = charset_normalizer.from_bytes(data, cp_isolation=choices, threshold=1).best()
        if best is None:
            raise InputError(
                "The file is not UTF-8, UTF-16 or Windows-1252 text. Give --encoding, such as "
                "cp1251 or shift_jis, or give a file that ends in .parquet or .xlsx."
            )
        encoding = best.encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(f"The file is not {encoding} text ({error}). Check --encoding.") from error


def _separator(lines: list[str]) -> str:
    # The start of the later lines is enough, and leaves out most titles.
    sample = "\n".join(line[:500].rstrip("\n") for line in lines[-40:])
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter in _SEPARATORS else ","


def _grid(data: bytes, separator: str, width: int) -> pa.Table:
    """Every row of the file in its place. A row with fewer cells than others is null at its end."""
    uneven: dict[int, list[str]] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number - 1] = next(csv.reader([row.text], delimiter=separator), [])
        return "skip"

    names = [str(place) for place in range(width)]
    grid = arrow_csv.read_csv(
        pa.BufferReader(data),
        # One thread, or the rows that are set aside have no numbers.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 23),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    if not uneven:
        return grid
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
