"""Decide which columns are variables, and read their values."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from cvaformer.data import vocabulary
from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import UNNAMED, Sheet, sample_text
from cvaformer.data.reading.columns.ids import is_label_name
from cvaformer.data.reading.columns.numbers import NotNumbersError, NumberReader, mostly_numbers
from cvaformer.data.reading.columns.time_columns import holds_times
from cvaformer.data.time import clock
from cvaformer.data.time.dates import Reading
from cvaformer.data.wording import listed, quoted

_BLOCK = 4096
_COUNTER = "counts the rows"
# Each is a field of pandas' dates and, in capitals, a set of names in the vocabulary.
_TIME_PARTS = ("year", "quarter", "month", "day", "hour", "minute", "day_of_year")


def match_variables(sheet: Sheet, variables: Sequence[str]) -> list[str]:
    """The sheet's column for each of a model's variables."""
    found = [sheet.find(name) for name in variables]
    absent = [name for name, column in zip(variables, found, strict=True) if column is None]
    if absent:
        spare = [name for name in sheet.columns if name not in found]
        close = get_close_matches(absent[0], spare, 1)
        hint = f"Is {quoted(close[0])} misspelt?" if close else f"It has {listed(spare)} instead."
        raise InputError(
            f"The table has no column {listed(absent)}. {hint if spare else 'Add it.'} "
            f"The model expects {listed(variables, 20)}."
        )
    return list(filter(None, found))


def choose_variables(
    reader: NumberReader, times: Reading, keep: Collection[str], known: Collection[str]
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The columns to forecast, and why each of the others is left out."""
    columns: dict[str, Floats] = {}
    ignored: dict[str, str] = {}
    counter: tuple[str, Floats] | None = None
    for name in reader.columns:
        cells = reader.sheet.columns[name]
        try:
            if name in keep:
                columns[name] = reader.read_known(name) if name in known else reader.require(name)
            elif name in reader.sheet.labels and mostly_numbers(cells):
                ignored[name] = "is not under a time"
            elif reader.sheet.aggregation and (is_label_name(name) or name.endswith(("No", "_no"))):
                ignored[name] = "is a label"
            elif not mostly_numbers(cells):
                text = f"holds text, such as {listed(sample_text(cells)[:1])}"
                ignored[name] = "holds times" if holds_times(cells) else text
            elif name == reader.sheet.index:
                ignored[name] = _COUNTER
            elif reason := _reason_to_ignore(name, values := reader.read(name), times):
                ignored[name] = reason
                counter = (name, values) if reason == _COUNTER else counter
            else:
                columns[name] = values
        except NotNumbersError as error:
            ignored[name] = str(error)
    # When nothing else is there, a straight line is what the user wants forecast.
    if not columns and counter:
        del ignored[counter[0]]
        return dict([counter]), ignored
    if not columns:
        reasons = "; ".join(f"{quoted(name)} {why}" for name, why in list(ignored.items())[:5])
        raise InputError(
            f"The table has no column of numbers to forecast{': ' if reasons else ''}{reasons}. "
            "Check --time, --id and --missing, or count the rows with --aggregate count."
        )
    return columns, ignored


def to_matrix(columns: Sequence[Floats]) -> Floats:
    """Stack as (row, variable), in blocks that fit the cache: several times quicker when long."""
    values = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        np.stack([column[block] for column in columns], axis=1, out=values[block])
    return values


def _reason_to_ignore(name: str, values: Floats, times: Reading) -> str | None:
    if np.isnan(values[0]) and np.isnan(values).all():
        return "is empty"
    if (values[:1000] % 1 > 0).any():
        return None
    if _is_counter(name, values):
        return _COUNTER
    if is_label_name(name) and not vocabulary.is_called(name, vocabulary.SERIES):
        return "is a label"
    if times.dated and _repeats_the_time(name, values, times):
        return "repeats a part of the time"
    return None


def _is_counter(name: str, values: Floats) -> bool:
    """Consecutive numbers in any order. Under a name such as "row", they may have gaps."""
    if name == "index" and pd.Index(values).is_unique and values.max() < 100 * len(values):
        return True
    nameless = UNNAMED.fullmatch(name) is not None and name.endswith((" 0", " 1"))
    named = nameless or vocabulary.is_called(name, vocabulary.COUNTER)
    likely = named or (len(values) >= 10 and values.min() in (0, 1))
    if likely and np.ptp(values) == len(values) - 1 and pd.Index(values).is_unique:
        return True
    if nameless and (np.diff(values) > 0).all():  # the index of a frame that was filtered
        return True
    return named and bool(np.mean(np.abs(np.diff(values)) == 1) > 0.8)


def _repeats_the_time(name: str, values: Floats, times: Reading) -> bool:
    dates = clock.from_instants(times.clock_times, None)
    if vocabulary.is_called(name, vocabulary.WEEKDAY):  # counted from any day
        return bool(np.ptp((values - np.asarray(dates.day_of_week)) % 7) == 0)
    if vocabulary.is_called(name, vocabulary.WEEK):
        return bool((values == dates.isocalendar().week.to_numpy(np.int64)).all())
    named = (p for p in _TIME_PARTS if vocabulary.is_called(name, getattr(vocabulary, p.upper())))
    return any((values == getattr(dates, part)).all() for part in named)
