"""Find the columns that say which series a row belongs to."""

from collections.abc import Sequence
from dataclasses import replace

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
_SAMPLE = 20_000


def id_columns(sheet: Sheet, free: Sequence[str], times: Reading | None) -> tuple[str, ...]:
    if sheet.options.id is not None:
        return given_ids(sheet)
    if known := sheet.find_all(sheet.remembered.id or ()):
        return known
    if sheet.ids is not None:
        return sheet.ids
    if sheet.remembered.id == () and (
        times is None or sheet.aggregation or pd.Index(times.clock_times).is_unique
    ):
        return ()
    if times is None:
        labels = [name for name in free if is_label_name(name)]
        return tuple(name for name in labels if not mostly_numbers(sheet.columns[name]))
    offsets = 0 if times.offsets is None else times.offsets
    found = _find_id_columns(sheet, free, times.clock_times - offsets)
    if not sheet.aggregation or sheet.remembered.time:
        return found
    # Rows to be combined may share a time within one series, so the times say little.
    sample = replace(sheet, columns={name: sheet.columns[name][:_SAMPLE] for name in free})
    counts = {name: _count(labels_of(sample, name)[0]) for name in free if is_label(sheet, name)}
    rivals = [name for name, count in counts.items() if 1 < count <= len(sheet.rows[:_SAMPLE]) / 3]
    moments = pd.factorize(times.clock_times - offsets)[0]
    apart = _groups(moments, {name: labels_of(sheet, name)[0] for name in found})
    if not rivals or (found and apart == len(moments) and {*found} >= {*rivals}):
        return found if rivals else ()
    if len(rivals) == 1 and (is_label_name(rivals[0]) or rivals == [*found]):
        return (*rivals,)
    raise InputError(
        f"Say what to combine the rows by: give --id with some of {listed(rivals)}, or --id "
        f"{NO_ID} for one series of them all."
    )


def labels_apart(sheet: Sheet) -> tuple[str, ...]:
    """The leftmost columns that tell all the rows apart."""
    chosen: dict[str, Ints] = {}
    keys = np.zeros(len(sheet.rows), np.int64)
    for name in sorted(sheet.columns, key=lambda name: not is_label(sheet, name)):
        codes = labels_of(sheet, name)[0]
        if _groups(keys, chosen | {name: codes}) > _groups(keys, chosen) < len(keys):
            chosen |= {name: codes} if is_label(sheet, name) or not chosen else {}
    for name in list(chosen)[:-1]:
        others = {other: codes for other, codes in chosen.items() if other != name}
        chosen = others if _groups(keys, others) == _groups(keys, chosen) else chosen
    return (*chosen,)


def are_apart(sheet: Sheet, names: Sequence[str]) -> bool:
    """Whether no two rows have the same labels."""
    labels = {name: labels_of(sheet, name)[0] for name in names}
    return bool(names) and _groups(np.zeros(len(sheet.rows), np.int64), labels) == len(sheet.rows)


def is_label(sheet: Sheet, name: str) -> bool:
    cells = sheet.columns[name]
    return (is_label_name(name) or not mostly_numbers(cells)) and not holds_times(cells)


def attributes_of(
    sheet: Sheet, names: Sequence[str], series: Ints, asked: Sequence[str]
) -> dict[str, list[str]]:
    """By series, the text of each column that never changes within one, blanks aside."""
    found = {}
    for name in names:
        for rows in (_SAMPLE, len(series))[len(series) <= _SAMPLE :]:  # most fail soon
            codes, labels = labels_of(
                replace(sheet, columns={name: sheet.columns[name][:rows]}), name
            )
            filled = np.array([*map(bool, labels)])[codes]
            own = np.full(_count(series), len(labels))
            own[series[:rows][filled]] = codes[filled]
            if len(other := np.flatnonzero(filled & (own[series[:rows]] != codes))):
                break
        else:
            found[name] = np.array([*labels, ""], object)[own].tolist()
        if name in asked and name not in found:
            raise InputError(
                f"{sheet.cell(name, int(other[0]))}, and another row of that id has "
                f"{quoted(labels[own[series[other[0]]]])}. A --static column has one value for "
                "each id. If it changes over time, give it as --known."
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
            if sheet.ids and len(columns) > 1:  # a province, say, that most countries lack
                continue
            raise InputError(
                f"{sheet.cell(name, place)}, which names the series. Fill it in on every row, "
                "or give other columns as --id."
            )
    series = _combine([codes for codes, _ in parts])
    examples = np.empty(_count(series), np.int64)
    examples[series] = np.arange(len(series))
    pieces = [np.array(spellings, object)[codes[examples]] for codes, spellings in parts]
    names = np.array(["/".join(filter(None, piece)) for piece in zip(*pieces, strict=True)], object)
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
        and (len(vocabulary.words(name)) > 1 or not _may_be_readings(sheet, name))
    )


def _may_be_readings(sheet: Sheet, name: str) -> bool:
    """A "sensor" of numbers may be, unless it is one number beside other columns of them."""
    numeric = [other for other, cells in sheet.columns.items() if mostly_numbers(cells)]
    return name in numeric and (len(numeric) == 1 or len(labels_of(sheet, name)[1]) > 1)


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
