"""Find the columns that say which series a row belongs to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data import vocabulary
from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet, sample_text
from cvaformer.data.reading.columns.numbers import mostly_numbers
from cvaformer.data.reading.columns.time_columns import holds_times
from cvaformer.data.text import distinct, tidy
from cvaformer.data.time.dates import Reading
from cvaformer.data.wording import listed, quoted

NO_ID = "none"


def id_columns(sheet: Sheet, free: Sequence[str], times: Reading | None) -> tuple[str, ...]:
    if sheet.options.id is not None:
        return given_ids(sheet)
    if known := sheet.find_all(sheet.remembered.id or ()):
        return known
    if sheet.remembered.id == () and (times is None or pd.Index(times.clock_times).is_unique):
        return ()
    if times is None:
        labels = [name for name in free if is_label_name(name)]
        return tuple(name for name in labels if not mostly_numbers(sheet.columns[name]))
    offsets = 0 if times.offsets is None else times.offsets
    found = _find_id_columns(sheet, free, times.clock_times - offsets)
    if parts := [name for name in found if vocabulary.mentions(name, vocabulary.PART_OF_TIME)]:
        raise InputError(
            f"{quoted(parts[0])} tells apart the rows that share a time. If it is a part of the "
            "time, give --time with all the time columns; if it names series, give --id."
        )
    return found


def given_ids(sheet: Sheet) -> tuple[str, ...]:
    if sheet.options.id == (NO_ID,) and not sheet.find(NO_ID):
        return ()
    return sheet.require(sheet.options.id or (), "--id")


def _find_id_columns(sheet: Sheet, free: Sequence[str], times: Ints) -> tuple[str, ...]:
    """The fewest columns that tell apart the rows which share a time."""
    rows = len(times)
    moments = np.arange(rows) if (np.diff(times) > 0).all() else pd.factorize(times)[0]
    if _count(moments) > 0.9 * rows:
        # A few repeats are mistakes or a clock change, so only its name can make a column the id.
        named = [name for name in free if _names_a_series(sheet, name)]
        return tuple(name for name in named if 2 * _count(labels_of(sheet, name)[0]) <= rows)[:1]

    # A column with far more values than there are rows at one time holds readings or remarks.
    busiest = int(np.bincount(moments).max())
    columns = {name: sheet.columns[name] for name in free if not holds_times(sheet.columns[name])}
    labels = [name for name in columns if is_label_name(name) or not mostly_numbers(columns[name])]
    whole_numbers = [name for name in columns if name not in labels and _is_whole(columns[name])]
    chosen = _split(sheet, moments, {}, labels, max(2 * busiest, rows // 3))
    if whole_numbers and _groups(moments, chosen) < 0.95 * rows:
        # Bare numbers are ids only if they leave next to no time repeated.
        extended = _split(sheet, moments, chosen, whole_numbers, int(1.25 * busiest))
        chosen = extended if _groups(moments, extended) >= 0.98 * rows else chosen
    for name in list(chosen) if len(chosen) > 1 else []:
        others = {other: codes for other, codes in chosen.items() if other != name}
        if _groups(moments, others) >= 0.99 * _groups(moments, chosen):
            chosen = others
    return tuple(name for name in free if name in chosen)


def read_ids(sheet: Sheet, columns: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each row's series, and the series' names in sorted order."""
    if not columns:
        return np.zeros(len(sheet.rows), np.int64), [""]
    parts = [labels_of(sheet, name) for name in columns]
    for name, (codes, spellings) in zip(columns, parts, strict=True):
        if "" in spellings:
            place = int(np.argmax(codes == spellings.index("")))
            raise InputError(
                f"{sheet.cell(name, place)}, which names the series. Fill it in on every row, "
                "or give other columns as --id."
            )
    series = _combine([codes for codes, _ in parts])
    examples = np.empty(_count(series), np.int64)
    examples[series] = np.arange(len(series))
    pieces = [np.array(spellings, object)[codes[examples]] for codes, spellings in parts]
    names = np.array(["/".join(piece) for piece in zip(*pieces, strict=True)], object)
    ids, places, counts = np.unique(names, return_inverse=True, return_counts=True)
    if counts.max() > 1:
        raise InputError(
            f"Joining {listed(columns)} with '/' gives two series the id "
            f"{quoted(ids[np.argmax(counts)])}. Take the '/' out of their values."
        )
    return places[series], ids.tolist()


def is_label_name(name: str) -> bool:
    """True of "sku", "store" and "store_nbr", but not of "store_sales"."""
    *start, last = vocabulary.words(name) or [""]
    numbered = bool(start) and start[-1] in vocabulary.SERIES
    return (
        last in vocabulary.LABEL
        or vocabulary.is_called(name, vocabulary.SERIES | vocabulary.PLAIN_IDS)
        or (numbered and last in ("no", "nr", "nbr", "num", "number", "name"))
    )


def _names_a_series(sheet: Sheet, name: str) -> bool:
    if vocabulary.is_called(name, vocabulary.PLAIN_IDS):
        return True
    return (
        is_label_name(name)
        and vocabulary.mentions(name, vocabulary.SERIES | {"sku"})
        and (len(vocabulary.words(name)) > 1 or not mostly_numbers(sheet.columns[name]))
    )


def _is_whole(cells: pa.ChunkedArray) -> bool:
    return not any("." in cell.removesuffix(".0") or "," in cell for cell in sample_text(cells))


def _split(
    sheet: Sheet, moments: Ints, chosen: dict[str, Ints], names: Sequence[str], most_values: int
) -> dict[str, Ints]:
    """Add to the chosen columns, the most telling first, while that tells more rows apart."""
    left = {name: labels_of(sheet, name)[0] for name in names}
    left = {name: codes for name, codes in left.items() if _count(codes) <= most_values}
    keys = _combine([moments, *chosen.values()])
    while left and _count(keys) < len(keys):
        splits = {name: _combine([keys, codes]) for name, codes in left.items()}
        counts = {name: _count(codes) for name, codes in splits.items()}
        best = max(left, key=lambda name: (counts[name], -_count(left[name]), is_label_name(name)))
        if counts[best] - _count(keys) < 0.02 * len(keys):
            break
        keys, chosen = splits[best], chosen | {best: left.pop(best)}
    return chosen


def _groups(moments: Ints, columns: dict[str, Ints]) -> int:
    return _count(_combine([moments, *columns.values()]))


def labels_of(sheet: Sheet, name: str) -> tuple[Ints, list[str]]:
    codes, spellings = distinct(sheet.columns[name])
    merged, labels = pd.factorize(np.array([tidy(text) for text in spellings], object))
    return merged[codes], labels.tolist()


def _combine(columns: Sequence[Ints]) -> Ints:
    keys = columns[0]
    for codes in columns[1:]:
        keys = pd.factorize(keys * _count(codes) + codes)[0]
    return keys


def _count(codes: Ints) -> int:
    return int(codes.max()) + 1
