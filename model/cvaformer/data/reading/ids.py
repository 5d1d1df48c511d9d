"""Find the columns that say which series a row belongs to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading import vocabulary
from cvaformer.data.reading.numbers import mostly_numbers
from cvaformer.data.reading.sheet import Sheet, distinct, sample_text, tidy
from cvaformer.data.reading.time_columns import holds_dates, holds_times_of_day
from cvaformer.data.wording import listed, quoted


def find_id_columns(sheet: Sheet, free: Sequence[str], times: Ints) -> tuple[str, ...]:
    """The fewest columns that tell apart the rows which share a time."""
    keys = _codes(times)
    rows, groups = len(keys), _count(keys)
    if groups > 0.9 * rows:
        # A few repeats are mistakes or a clock change; only a plain name makes a column the id.
        plain = [name for name in free if vocabulary.is_called(name, vocabulary.PLAIN_IDS)]
        plain += [name for name in free if groups < rows and _holds_runs(sheet, name)]
        return tuple(name for name in plain if 2 * _count(_labels(sheet, name)[0]) <= rows)[:1]

    busiest = int(np.bincount(keys).max())
    labels: dict[str, Ints] = {}
    for names, is_label in _tiers(sheet, free):
        # A column with far more values than there are rows at one time holds readings.
        limit = max(2 * busiest, rows // 3) if is_label else 1.25 * busiest
        found = {name: _labels(sheet, name)[0] for name in names if _count(keys) < rows}
        found = {name: codes for name, codes in found.items() if _count(codes) <= limit}
        while found and _count(keys) < rows:
            splits = {name: _combine([keys, codes]) for name, codes in found.items()}
            best = max(splits, key=lambda name: (_count(splits[name]), -_count(found[name])))
            gain = _count(splits[best]) - _count(keys)
            if gain < 0.05 * rows or (not is_label and 3 * gain < _count(keys)):
                break
            keys, labels[best] = splits[best], found.pop(best)

    for name in list(labels) if len(labels) > 1 else []:
        others = [codes for other, codes in labels.items() if other != name]
        if others and _count(_combine([_codes(times), *others])) >= 0.99 * _count(keys):
            del labels[name]
    return tuple(name for name in free if name in labels)


def read_ids(sheet: Sheet, columns: Sequence[str]) -> tuple[Ints, list[str]]:
    """Each row's series, and the series' names in sorted order."""
    if not columns:
        return np.zeros(len(sheet.rows), np.int64), [""]
    parts = [_labels(sheet, name) for name in columns]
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


def _tiers(sheet: Sheet, free: Sequence[str]) -> list[tuple[list[str], bool]]:
    """Columns named as ids, then other text, then whole numbers; and whether they are labels."""
    named = [name for name in free if is_label_name(name)]
    text, whole = [], []
    for name in free:
        cells = sheet.columns[name]
        if name in named or holds_dates(cells) or holds_times_of_day(cells):
            continue
        if not mostly_numbers(cells):
            text.append(name)
        elif not any("." in cell.removesuffix(".0") or "," in cell for cell in sample_text(cells)):
            whole.append(name)
    return [(named, True), (text, True), (whole, False)]


def _holds_runs(sheet: Sheet, name: str) -> bool:
    """Whether a text column names a few series, which only just overlap in time."""
    cells = sheet.columns[name]
    if mostly_numbers(cells) or holds_dates(cells) or holds_times_of_day(cells):
        return False
    codes = _labels(sheet, name)[0]
    return 1 < _count(codes) == np.count_nonzero(np.diff(codes)) + 1 and is_label_name(name)


def _labels(sheet: Sheet, name: str) -> tuple[Ints, list[str]]:
    codes, spellings = distinct(sheet.columns[name])
    merged, labels = pd.factorize(np.array([tidy(text) for text in spellings], object))
    return merged[codes], labels.tolist()


def _combine(columns: Sequence[Ints]) -> Ints:
    keys = columns[0]
    for codes in columns[1:]:
        keys = _codes(keys * _count(codes) + codes)
    return keys


def _codes(values: Ints) -> Ints:
    return pd.factorize(values)[0]


def _count(codes: Ints) -> int:
    return int(codes.max()) + 1
