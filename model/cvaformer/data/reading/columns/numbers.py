"""Turn a sheet's columns into numbers, whichever way the table writes them."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.errors import InputError
from cvaformer.data.labels import YES_OR_NO, label_values, numbered_labels
from cvaformer.data.reading.cells import numerals
from cvaformer.data.reading.cells.numerals import Numeral, mark_shown, parse_numeral
from cvaformer.data.reading.cells.sheet import Sheet, is_text, sample_text
from cvaformer.data.reading.cells.units import unit_sizes
from cvaformer.data.text import distinct, find_name, tidy
from cvaformer.data.vocabulary import MISSING, TEMPERATURE, TRUTH, mentions
from cvaformer.data.wording import counted, listed, quoted


def mostly_numbers(cells: pa.ChunkedArray) -> bool:
    if not is_text(cells):
        return not pa.types.is_temporal(cells.type)
    filled = {text for text in sample_text(cells) if text.lower() not in MISSING}
    numbers = sum(text.lower() in TRUTH or numerals.looks_like_number(text) for text in filled)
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


class NumberReader:
    """Reads a sheet's columns, each helped by how the others write their numbers."""

    def __init__(self, sheet: Sheet, columns: Sequence[str], missing: tuple[str, ...]) -> None:
        """`missing` holds the user's own words for "no value"."""
        self.sheet, self.columns, self.missing = sheet, columns, missing
        self.decimal = sheet.options.decimal
        # What was settled of each column, under the names that the training table's had.
        past = sheet.remembered
        self.units = {sheet.find(name) or name: each for name, each in past.units.items()}
        self.labels = {sheet.find(name) or name: each for name, each in past.labels.items()}
        if self.decimal not in (None, *numerals.STYLES):
            raise InputError(f"--decimal is '.' or ',', not {quoted(self.decimal)}.")
        texts = [name for name in self.columns if is_text(self.sheet.columns[name])]
        samples = {name: sample_text(self.sheet.columns[name]) for name in texts}
        self._shown = {name: mark_shown(list(map(parse_numeral, samples[name]))) for name in texts}
        marks = set(self._shown.values()) - {None}
        # The table's decimal mark, if anything shows it.
        self.settled = self.decimal or (marks.pop() if len(marks) == 1 else None)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            self._quick = dict(zip(texts, pool.map(self._read_quickly, texts), strict=True))

    def read(self, name: str) -> Floats:
        cells = self.sheet.columns[name]
        if pa.types.is_temporal(cells.type):
            raise NotNumbersError("holds times")
        if (numbers := self.labels.get(name, YES_OR_NO)) != YES_OR_NO:
            codes, spellings = distinct(cells)
            return label_values(name, spellings, numbers, self.sheet.notes)[codes]
        values = self._quick[name] if is_text(cells) else plain_numbers(cells)
        if values is None:
            values = self._read_each_spelling(name)
        if (infinite := np.isinf(values)).any():
            self._note_missing(name, infinite, "infinite")
            values = np.where(infinite, np.nan, values)
        return values

    def read_known(self, name: str) -> Floats:
        """Numbers, or else labels, which are numbered until their effects are known."""
        cells = self.sheet.columns[name]
        if name not in self.labels and is_text(cells):
            self.labels |= {name: found} if (found := numbered_labels(distinct(cells)[1])) else {}
        return self.require(name)

    def require(self, name: str) -> Floats:
        try:
            return self.read(name)
        except NotNumbersError as error:
            raise InputError(
                f"Column {quoted(name)} must hold numbers, but it {error}. Correct it, or give "
                "--missing with the words that stand for no value."
            ) from error

    def _blanks(self, name: str) -> set[str]:
        entries = (entry.rpartition("=") for entry in self.missing)
        own = [word for column, _, word in entries if not column or self.sheet.find(column) == name]
        return {tidy(word).lower() for word in own} | MISSING

    def _read_quickly(self, name: str) -> Floats | None:
        """A text column's values, if it needs no more than whole-column operations."""
        cells, blanks = self.sheet.columns[name], self._blanks(name)
        if str(cells[0]).lower() in TRUTH:
            return None
        mark = self.decimal or self._shown[name] or self.settled
        if mark or self.sheet.separator != ",":
            return _read_in_bulk(cells, mark, blanks)
        values = _read_in_bulk(cells, ".", blanks)
        return None if values is None or _has_point_on_only_some(cells, values) else values

    def _read_each_spelling(self, name: str) -> Floats:
        codes, spellings = distinct(self.sheet.columns[name])
        blanks = self._blanks(name)
        is_zero = numerals.ACCOUNTING_ZERO.fullmatch
        tidied = ("0" if is_zero(text) else tidy(text) for text in spellings)
        texts = {code: text for code, text in enumerate(tidied) if text.lower() not in blanks}
        values: Floats = np.full(len(spellings), np.nan)
        if all(text.lower() in TRUTH for text in texts.values()):
            self.labels |= {name: YES_OR_NO} if texts else {}
            values[list(texts)] = [TRUTH[text.lower()] for text in texts.values()]
            return values[codes]

        def cell(code: int) -> str:
            return self.sheet.cell(name, int(np.argmax(codes == code)))

        written = {code: parts for code, text in texts.items() if (parts := parse_numeral(text))}
        words = [code for code in texts if code not in written]
        damaged = [code for code in words if re.search(r"\d", texts[code].replace("#DIV/0", ""))]
        if len(words) > len(written) or len(damaged) > max(1, len(written) // 5):
            raise NotNumbersError(f"holds text, such as {quoted(texts[words[0]])}")
        units = sorted({parts.currency + parts.unit for parts in written.values()} - {""})
        sizes = unit_sizes({*units, *filter(None, [self.units.get(name)])}) if units else None
        if len(units) > 1 and not sizes:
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
        mark = mark or (self._assume_mark(name, written.values()) if unclear else ".")
        if mark is None:
            raise InputError(
                f"{cell(unclear[0])}, which may hold decimals or thousands. "
                "Give --decimal . or --decimal , to name the decimal mark."
            )
        for code, parts in written.items():
            if mark not in parts.marks:
                raise InputError(
                    f"{cell(code)}, but the decimal mark is {mark!r} in this column. "
                    "Write its numbers in one way, or check --decimal."
                )
            values[code] = parts.value(mark)
        if sizes:
            unit = self.units.setdefault(name, min(sizes, key=sizes.__getitem__))
            values[list(written)] *= [sizes.get(x.unit, 1) / sizes[unit] for x in written.values()]
            if len(sizes) > 1:
                self.sheet.notes.append(f"Read all of {quoted(name)} in {unit}.")
        if words:
            examples = listed([texts[code] for code in words], 3)
            self._note_missing(name, np.isin(codes, words), f"not a number ({examples})")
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

    def _assume_mark(self, name: str, written: Iterable[Numeral]) -> str | None:
        """Settle a table whose every mark is followed by three digits, as in 1,234."""
        separator, remembered = self.sheet.separator, self.sheet.remembered.decimal
        pointed = ["." in each.digits for each in written if not each.is_zero]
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

    def _note_missing(self, name: str, cells: Bools, why: str) -> None:
        count = counted(int(cells.sum()), "cell")
        self.sheet.notes.append(f"Read {count} of {quoted(name)} as missing: {why}.")


def _read_in_bulk(cells: pa.ChunkedArray, mark: str | None, blanks: set[str]) -> Floats | None:
    if mark and (values := plain_numbers(_with_points(cells, mark))) is not None:
        return values
    if pc.any(pc.equal(cells, numerals.PADDED_ZERO)).as_py():
        return None
    cells = pc.ascii_trim_whitespace(cells)
    blank = pc.is_in(pc.ascii_lower(cells), pa.array(blanks, cells.type))
    cells = pc.if_else(blank, pa.scalar(None, cells.type), cells)
    thousands = numerals.OTHER_MARK[mark or ","]
    if pc.any(pc.match_substring(cells, thousands)).as_py():
        style = mark and f"^-?{numerals.STYLES[mark].pattern}$"
        if not style or not pc.all(pc.match_substring_regex(cells, style)).as_py():
            return None
        cells = pc.replace_substring(cells, thousands, "")
    return plain_numbers(_with_points(cells, mark))


def _has_point_on_only_some(cells: pa.ChunkedArray, values: Floats) -> bool:
    """Whether numbers such as 980 stand beside ones such as 1.020."""
    floors = np.floor(values)
    if not (values > floors).any():
        return False
    whole = cells.filter((values == floors) & (values != 0))
    return not pc.all(pc.match_substring(whole, "."), min_count=0).as_py()


def _with_points(cells: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray:
    """Exchange decimal commas and points. Lengths stay, so a chunk's bytes are translated whole."""

    def swap(chunk: pa.Array) -> pa.Array:
        valid, offsets, text = chunk.buffers()
        swapped = pa.py_buffer(bytes(text or b"").translate(bytes.maketrans(b".,", b",.")))
        buffers = [valid, offsets, swapped]
        return pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)

    return pa.chunked_array(list(map(swap, cells.chunks)), cells.type) if mark == "," else cells


def missing_entries(sheet: Sheet, variables: Sequence[str]) -> tuple[str, ...]:
    """The `--missing` entries, with each column under the name that its variable has."""
    if sheet.options.missing is None:
        return sheet.remembered.missing or ()
    names = {sheet.find(name): name for name in variables}
    entries = []
    for column, _, text in (entry.rpartition("=") for entry in sheet.options.missing):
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
