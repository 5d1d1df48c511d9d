"""Turn a sheet's columns into numbers, whichever way the table writes them."""

import re
import shlex
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.numerals import (
    ACCOUNTING_ZERO,
    OTHER_MARK,
    PADDED_ZERO,
    STYLES,
    Numeral,
    looks_like_number,
    mark_shown,
    take_apart,
)
from cvaformer.data.reading.cells.sheet import Sheet, is_text, sample_text
from cvaformer.data.reading.cells.vocabulary import MISSING, TEMPERATURE, TRUTH, mentions
from cvaformer.data.text import distinct, find_name, tidy
from cvaformer.data.wording import counted, listed, quoted


def mostly_numbers(cells: pa.ChunkedArray) -> bool:
    if not is_text(cells):
        return not pa.types.is_temporal(cells.type)
    filled = {text for text in sample_text(cells) if text.lower() not in MISSING}
    numbers = sum(text.lower() in TRUTH or looks_like_number(text) for text in filled)
    return 2 * numbers >= len(filled)


def plain_numbers(cells: pa.ChunkedArray) -> Floats | None:
    """The column's values if it holds nothing but bare numbers and blanks."""
    if is_text(cells):
        if pc.min(pc.binary_length(cells)).as_py() == 0:
            cells = pc.if_else(pc.equal(cells, ""), pa.scalar(None, cells.type), cells)
    elif pa.types.is_temporal(cells.type):
        return None
    with suppress(pa.ArrowInvalid):
        cells[:50].cast(pa.float64(), safe=False)  # fails much sooner than the whole column does
        return np.asarray(cells.cast(pa.float64(), safe=False), np.float64)
    return None


class NotNumbersError(InputError):
    """A column that holds text. The message says why, to follow the column's name."""


@dataclass
class NumberReader:
    """Reads a sheet's columns, each helped by how the others write their numbers."""

    sheet: Sheet
    columns: Sequence[str]
    decimal: str | None  # as the user gave it
    remembered: str | None
    missing: Sequence[str]  # the user's own words for "no value"
    settled: str | None = field(init=False)  # the table's decimal mark, if anything shows it

    def __post_init__(self) -> None:
        if self.decimal not in (None, *STYLES):
            raise InputError(f"--decimal is '.' or ',', not {quoted(self.decimal)}.")
        texts = [name for name in self.columns if is_text(self.sheet.columns[name])]
        samples = {name: sample_text(self.sheet.columns[name]) for name in texts}
        self._shown = {name: mark_shown(list(map(take_apart, samples[name]))) for name in texts}
        marks = set(self._shown.values()) - {None}
        self.settled = self.decimal or (marks.pop() if len(marks) == 1 else None)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            self._quick = dict(zip(texts, pool.map(self._read_quickly, texts), strict=True))

    def read(self, name: str) -> Floats:
        cells = self.sheet.columns[name]
        if pa.types.is_temporal(cells.type):
            raise NotNumbersError("holds times")
        values = self._quick[name] if is_text(cells) else plain_numbers(cells)
        if values is None:
            values = self._read_each_spelling(name)
        if infinite := int(np.isinf(values).sum()):
            self._note_missing(name, infinite, "infinite")
            values = np.where(np.isinf(values), np.nan, values)
        return values

    def _blanks(self, name: str) -> frozenset[str]:
        entries = (entry.rpartition("=") for entry in self.missing)
        return MISSING | {
            tidy(word).lower()
            for column, _, word in entries
            if not column or self.sheet.find(column) == name
        }

    def _read_quickly(self, name: str) -> Floats | None:
        """A text column's values, if it needs no more than whole-column operations."""
        cells, blanks = self.sheet.columns[name], self._blanks(name)
        mark = self.decimal or self._shown[name] or self.settled
        if mark or self.sheet.separator != ",":
            return _read_in_bulk(cells, mark, blanks)
        values = _read_in_bulk(cells, ".", blanks)
        return None if values is None or _has_point_on_only_some(cells, values) else values

    def _read_each_spelling(self, name: str) -> Floats:
        codes, spellings = distinct(self.sheet.columns[name])
        blanks = self._blanks(name)
        tidied = ("0" if ACCOUNTING_ZERO.fullmatch(text) else tidy(text) for text in spellings)
        texts = {code: text for code, text in enumerate(tidied) if text.lower() not in blanks}
        values = np.full(len(spellings), np.nan)
        if all(text.lower() in TRUTH for text in texts.values()):
            values[list(texts)] = [TRUTH[text.lower()] for text in texts.values()]
            return values[codes]

        def cell(code: int) -> str:
            return self.sheet.cell(name, int(np.argmax(codes == code)))

        written = {code: parts for code, text in texts.items() if (parts := take_apart(text))}
        words = [code for code in texts if code not in written]
        damaged = [code for code in words if re.search(r"\d", texts[code].replace("#DIV/0", ""))]
        if len(words) > len(written) or len(damaged) > max(1, len(written) // 5):
            raise NotNumbersError(f"holds text, such as {quoted(texts[words[0]])}")
        units = sorted({parts.currency + parts.unit for parts in written.values()} - {""})
        if len(units) > 1:
            raise NotNumbersError(f"mixes the units {listed(units, 3)}")
        if damaged:
            flag = missing_flag(extended(self.missing, texts[damaged[0]], self.sheet.columns))
            raise InputError(
                f"{cell(damaged[0])}, which is not a number. Correct it, or give {flag} to read it "
                "as missing."
            )

        # A unit on only some of the numbers changes their size or sign: 1.2m, 5%, 30 CR.
        with_unit = [code for code, parts in written.items() if parts.unit]
        bare = [code for code, parts in written.items() if not (parts.unit or parts.is_zero)]
        if with_unit and bare:
            raise InputError(
                f"{cell(with_unit[0])}, but other numbers there, such as {quoted(texts[bare[0]])}, "
                f"have no {quoted(written[with_unit[0]].unit)}. Write them all in one unit."
            )

        written = self._settle_kelvin(name, written)
        unclear = [code for code, parts in written.items() if re.search("[.,]", parts.digits)]
        mark = self.decimal or mark_shown(list(written.values())) or self.settled
        if mark is None and unclear:
            mark = self._assume_mark(name, list(written.values()))
            if mark is None:
                raise InputError(
                    f"{cell(unclear[0])}, which may hold decimals or thousands. "
                    "Give --decimal . or --decimal , to name the decimal mark."
                )
        mark = mark or "."
        for code, parts in written.items():
            if mark not in parts.marks:
                raise InputError(
                    f"{cell(code)}, but the decimal mark is {mark!r} in this column. "
                    "Write its numbers in one way, or check --decimal."
                )
            values[code] = parts.value(mark)
        if words:
            examples = listed([texts[code] for code in words], 3)
            self._note_missing(name, int(np.isin(codes, words).sum()), f"not a number ({examples})")
        return values[codes]

    def _settle_kelvin(self, name: str, written: dict[int, Numeral]) -> dict[int, Numeral]:
        """290K is kelvin in a temperature, and thousands anywhere else."""
        suffixes = {each.currency + each.scale for each in written.values() if not each.is_zero}
        if suffixes - {""} == {"K"} and mentions(name, TEMPERATURE):
            self.sheet.notes.append(f"Read the K in {quoted(name)} as kelvin.")
            return {
                code: parts._replace(exponent=parts.exponent - 3) if parts.scale else parts
                for code, parts in written.items()
            }
        if suffixes == {"K"}:
            self.sheet.notes.append(
                f"Read the K in {quoted(name)} as thousands. If it is kelvin, put 'kelvin' in the "
                "column's name."
            )
        return written

    def _assume_mark(self, name: str, numerals: Sequence[Numeral]) -> str | None:
        """Settle a table whose every mark is followed by three digits, as in 1,234."""
        separator, remembered = self.sheet.separator, self.remembered
        pointed = ["." in each.digits for each in numerals if not each.is_zero]
        if any(pointed):
            # Semicolons hint at decimal commas, and so does 980 beside 1.020.
            if separator == ";" or not all(pointed):
                return remembered
            return "," if (separator, remembered) == ("\t", ",") else "."
        if separator == "," and remembered != ",":
            self.sheet.notes.append(
                f"Read the commas in {quoted(name)} as thousands. If they are not, give --decimal ,"
            )
            return "."
        return None if (separator, remembered) in ((",", ","), (";", ".")) else remembered

    def _note_missing(self, name: str, count: int, reason: str) -> None:
        self.sheet.notes.append(
            f"Read {counted(count, 'cell')} of {quoted(name)} as missing: {reason}."
        )


def _read_in_bulk(
    cells: pa.ChunkedArray, mark: str | None, blanks: frozenset[str]
) -> Floats | None:
    if mark and (values := plain_numbers(_swap_marks(cells) if mark == "," else cells)) is not None:
        return values
    if pc.any(pc.equal(cells, PADDED_ZERO)).as_py():
        return None
    cells = pc.ascii_trim_whitespace(cells)
    blank = pc.is_in(pc.ascii_lower(cells), pa.array(blanks, cells.type))
    cells = pc.if_else(blank, pa.scalar(None, cells.type), cells)
    thousands = OTHER_MARK[mark or ","]
    if pc.any(pc.match_substring(cells, thousands)).as_py():
        style = mark and f"^-?{STYLES[mark].pattern}$"
        if not style or not pc.all(pc.match_substring_regex(cells, style)).as_py():
            return None
        cells = pc.replace_substring(cells, thousands, "")
    return plain_numbers(_swap_marks(cells) if mark == "," else cells)


def _has_point_on_only_some(cells: pa.ChunkedArray, values: Floats) -> bool:
    """Whether numbers such as 980 stand beside ones such as 1.020."""
    floors = np.floor(values)
    if not (values > floors).any():
        return False
    whole = cells.filter((values == floors) & (values != 0))
    return not pc.all(pc.match_substring(whole, "."), min_count=0).as_py()


def _swap_marks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Exchange points and commas. Lengths stay, so each chunk's bytes are translated whole."""

    def swap(chunk: pa.Array) -> pa.Array:
        valid, offsets, text = chunk.buffers()
        swapped = pa.py_buffer(bytes(text or b"").translate(bytes.maketrans(b".,", b",.")))
        buffers = [valid, offsets, swapped]
        return pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)

    return pa.chunked_array([swap(chunk) for chunk in cells.chunks], cells.type)


def with_column_names(
    sheet: Sheet, missing: Sequence[str], variables: Sequence[str]
) -> tuple[str, ...]:
    """The user's `--missing` entries, with each column under the name that its variable has."""
    names = {sheet.find(name): name for name in variables}
    entries = []
    for column, _, text in (entry.rpartition("=") for entry in missing):
        found = sheet.require([column], "--missing")[0] if column else None
        entries.append(f"{names.get(found, found)}={text}" if found else text)
    return tuple(entries)


def extended(missing: Sequence[str], entry: str, columns: Collection[str]) -> tuple[str, ...]:
    """The entries to advise. The flag replaces all that was found or remembered, so they repeat it.

    It may not name a column that only the training table had.
    """
    named = ((each, each.rpartition("=")[0]) for each in missing)
    return (*(each for each, column in named if not column or find_name(column, columns)), entry)


def missing_flag(entries: Sequence[str]) -> str:
    """The flag as it is typed. An entry that holds a comma goes in double quotes."""
    cells = (f'"{entry}"' if "," in entry else entry for entry in entries)
    return f"--missing={shlex.quote(','.join(cells))}"
