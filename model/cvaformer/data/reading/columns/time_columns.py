"""Find the column, or the several columns, that say when each row was."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data import vocabulary
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.numerals import looks_like_number
from cvaformer.data.reading.cells.sheet import UNNAMED, Sheet, is_text, sample_text
from cvaformer.data.text import distinct
from cvaformer.data.time.dates import looks_like_date
from cvaformer.data.vocabulary import is_called, mentions
from cvaformer.data.wording import listed, quoted

_TIME_OF_DAY = re.compile(
    r"(?:[01]?\d|2[0-4])(?:[:h][0-5]\d.*|\.[0-5]\d\.[0-5]\d| ?[ap]m)|\d{4} ?UTC", re.IGNORECASE
)
_PERIODS = (vocabulary.DAY_OF_YEAR, vocabulary.WEEK, vocabulary.QUARTER)
_PARTS_OF_DAY = vocabulary.CLOCK | {"period", "interval", "slot", "isp", "hh", "halfhour"}
_FINER_PARTS = (vocabulary.MONTH, vocabulary.DAY, vocabulary.HOUR, vocabulary.MINUTE)


def time_columns(sheet: Sheet, taken: Sequence[str]) -> tuple[str, ...]:
    """No columns means that the rows are steps, in the order that they come in."""
    options, remembered, frequency = sheet.options, sheet.remembered, sheet.frequency
    stepwise = sheet.stepwise
    if sheet.times:
        return sheet.times
    if options.time:
        columns = sheet.require(_split(sheet, options.time), "--time")
        return columns if columns[1:] else _with_time_of_day(sheet, columns[0], taken)
    columns = sheet.find_all(_split(sheet, remembered.time)) if remembered.time else ()
    # A frame's leftover integer "index" is not the dated one that the model was trained on.
    if columns == ("index",) and not stepwise and not holds_dates(sheet.columns["index"]):
        columns = ()
    if len(columns) == 1 and frequency and frequency.within_day:
        columns = _with_time_of_day(sheet, columns[0], taken)
    columns = columns or find_time_columns(sheet, taken)
    twin = sheet.columns.get(f"{columns[0]} (2)") if columns else None
    if twin is not None and holds_dates(twin) and not twin.equals(sheet.columns[columns[0]]):
        raise InputError(
            f"Two columns named {quoted(columns[0])} hold different times, as when tables stand "
            "side by side. Join them on one time column, or give --time if one is right for all."
        )
    if columns or stepwise:
        return columns
    if len(sheet.columns) == 1 and sheet.separator:
        raise InputError(
            f"The file has one column, {listed(list(sheet.columns))}. Separate the time from the "
            "values with commas, semicolons or tabs, or give --freq step if there is no time."
        )
    raise InputError(
        f"Found no time column among {listed(list(sheet.columns))}. Name it with --time, and give "
        "--date-format if its dates are unusual; or give --freq step to take the rows in order."
    )


def find_time_columns(sheet: Sheet, taken: Collection[str]) -> tuple[str, ...]:
    """A date with its time of day, a year with its month and day, or steps. Empty if none fit."""
    free = [name for name in sheet.columns if name not in taken]
    dated = [name for name in free if holds_dates(sheet.columns[name])]
    if dated:
        best = dated[0] if len(dated) == 1 else max(dated, key=lambda name: _rank(sheet, name))
        columns = _with_time_of_day(sheet, best, taken)
        if columns[1:] or varies(sheet, best) or not _numeric_time(sheet, free):
            return columns
    return _numeric_time(sheet, free)


def _with_time_of_day(sheet: Sheet, date: str, taken: Collection[str]) -> tuple[str, ...]:
    """The date column, and the columns that hold its hour if it has none of its own."""
    # A UTC offset looks like a time of day.
    texts = [re.sub(r"[+-]\d\d:\d\d$", "", text) for text in sample_text(sheet.columns[date])]
    if any(re.search(r"(?!00:00)\b\d\d?:\d\d", text) for text in texts):
        return (date,)
    free = [name for name in sheet.columns if name not in (date, *taken)]
    clocks = [name for name in free if _holds_times_of_day(sheet.columns[name])]
    named = [name for name in clocks if mentions(name, vocabulary.CLOCK) or UNNAMED.fullmatch(name)]
    dates, rows = pc.count_distinct(sheet.columns[date]).as_py(), len(sheet.rows)
    if dates == rows:
        named = [name for name in named if not mentions(name, vocabulary.DAILY_EVENT)]
    if named or (clocks and 2 * dates <= rows):
        return (date, min(named or clocks, key=lambda name: mentions(name, vocabulary.SIDE_TIME)))
    # With one row a day, "HR" or "time" is a reading. Two rows may lie either side of midnight.
    for name in free if dates < rows or rows == 2 else ():
        is_named = _is_hour(name) or is_called(name, vocabulary.CLOCK)
        needed = 2 * dates <= rows or is_called(name, vocabulary.HOUR)
        if is_named and needed and _holds_hours(sheet, name) and varies(sheet, name):
            return (date, name, *_called(free, vocabulary.MINUTE))
        if 2 * dates <= rows and mentions(name, _PARTS_OF_DAY) and _counts_a_day(sheet, name):
            return (date, name)
    return (date,)


def _counts_a_day(sheet: Sheet, name: str) -> bool:
    """Whether the column numbers 24, 48 or 96 periods from 1, and two more when clocks go back."""
    if not _numbers(sheet, name, 1, 100):
        return False
    found = {text for text in distinct(sheet.columns[name])[1] if text.isdecimal()}
    return len(found) in (24, 48, 50, 96, 100) and max(map(int, found)) == len(found)


def holds_dates(cells: pa.ChunkedArray) -> bool:
    if not is_text(cells):
        return bool(pa.types.is_timestamp(cells.type)) and cells.null_count < len(cells)
    sample = sample_text(cells)
    dates = sum(not looks_like_number(text) and looks_like_date(text) for text in sample)
    return dates > 0 and 2 * dates >= len(sample)


def holds_times(cells: pa.ChunkedArray) -> bool:
    return holds_dates(cells) or _holds_times_of_day(cells)


def _holds_times_of_day(cells: pa.ChunkedArray) -> bool:
    sample = sample_text(cells) if is_text(cells) else []
    return 2 * sum(bool(_TIME_OF_DAY.fullmatch(text)) for text in sample) > len(sample)


def _numeric_time(sheet: Sheet, free: list[str]) -> tuple[str, ...]:
    # "Data" is a date in Italian and Portuguese only.
    free = [name for name in free if not is_called(name, {"data"}) or _has_even_steps(sheet, name)]
    named = [name for name in free if is_called(name, vocabulary.DATE)]
    if not named and (parts := _called(free, vocabulary.YEAR)):
        for words in _FINER_PARTS:
            if not _called(free, words):
                break
            parts += _called(free, words)
        others = [name for period in _PERIODS for name in _called(free, period)]
        return tuple(parts if parts[1:] else parts + others[:1])
    named += [name for name in free if is_called(name, vocabulary.TIME)]
    hinted = [name for name in free if mentions(name, vocabulary.DATE)]
    hinted += [name for name in free if is_called(name, vocabulary.STEP)]
    hinted += [name for name in free if mentions(name, vocabulary.TIME)]
    hinted += filter(UNNAMED.fullmatch, free)
    named += [name for name in hinted if _has_even_steps(sheet, name)]
    # Eight digits that all make dates are no accident.
    named += [name for name in free if _compact_dates(sheet, name)]
    named += [n for n in free if _numbers(sheet, n, 1e9, 2e12) and _has_even_steps(sheet, n)]
    named.sort(key=_is_hour)  # an hour goes with a date, if there is one
    return _with_time_of_day(sheet, named[0], set(sheet.columns) - set(free)) if named else ()


def _called(names: list[str], words: frozenset[str]) -> list[str]:
    """The first name that is one of the words. Beside "max", "min" is not the minute."""
    if any(is_called(name, {"max"}) for name in names):
        words -= {"min"}
    return [name for name in names if is_called(name, words)][:1]


def _holds_hours(sheet: Sheet, name: str) -> bool:
    """Whether the column holds hours, periods of a day such as 48, or times such as 1830."""
    if not (numbers := _numbers(sheet, name, 0, 2400)):
        return False
    if max(numbers) >= 100 and all(number % 100 < 60 for number in numbers):
        return True
    return max(numbers) <= 25 or (max(numbers) <= 100 and _has_even_steps(sheet, name))


def _rank(sheet: Sheet, name: str) -> tuple[bool, bool, bool, int, bool]:
    return (
        varies(sheet, name),
        not mentions(name, vocabulary.SIDE_TIME),
        mentions(name, vocabulary.TIME),
        pc.count_distinct(sheet.columns[name]).as_py(),
        "utc" in name.lower(),
    )


def _is_hour(name: str) -> bool:
    first, *rest = vocabulary.words(name) or [""]
    return first in vocabulary.HOUR and set(rest) <= {"ending", "beginning", "utc", "of", "day"}


def varies(sheet: Sheet, name: str) -> bool:
    return len(set(sample_text(sheet.columns[name]))) > 1


def _numbers(sheet: Sheet, name: str, low: float = -np.inf, high: float = np.inf) -> list[float]:
    """A sample of the column if it is nearly all whole numbers, and those lie in the range."""
    sample = sample_text(sheet.columns[name])
    numbers = [float(text) for text in sample if re.fullmatch(r"-?\d+(\.0*)?", text)]
    within = all(low <= number <= high for number in numbers)
    return numbers if within and len(numbers) >= 0.8 * len(sample) else []


def _has_even_steps(sheet: Sheet, name: str) -> bool:
    """Whether neighbouring rows mostly differ by one amount, as times do and readings do not."""
    numbers = _numbers(sheet, name)
    changes = [b - a for a, b in pairwise(numbers) if a != b]
    return bool(changes) and 2 * max(map(changes.count, changes)) > len(changes)


def _compact_dates(sheet: Sheet, name: str) -> bool:
    numbers = _numbers(sheet, name, 19000101, 21001231)
    return bool(numbers) and all(looks_like_date(f"{number:.0f}") for number in numbers)


def _split(sheet: Sheet, time: str) -> list[str]:
    return [time] if sheet.find(time) else time.split(",")
