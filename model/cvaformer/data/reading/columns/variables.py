"""Decide which columns are variables, and read their values."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells import vocabulary
from cvaformer.data.reading.cells.sheet import UNNAMED, Sheet, sample_text
from cvaformer.data.reading.columns.ids import is_label_name
from cvaformer.data.reading.columns.numbers import NotNumbersError, NumberReader, mostly_numbers
from cvaformer.data.reading.columns.time_columns import holds_dates, holds_times_of_day
from cvaformer.data.series import Rows
from cvaformer.data.time import clock
from cvaformer.data.time.dates import Reading
from cvaformer.data.time.spacing import Placement
from cvaformer.data.wording import listed, moment, quoted

_BLOCK = 4096
_TIME_PARTS = {
    "year": vocabulary.YEAR,
    "quarter": vocabulary.QUARTER,
    "month": vocabulary.MONTH,
    "day": vocabulary.DAY,
    "hour": vocabulary.HOUR,
    "minute": vocabulary.MINUTE,
    "day_of_year": vocabulary.DAY_OF_YEAR,
}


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


def read_required(reader: NumberReader, name: str) -> Floats:
    try:
        return reader.read(name)
    except NotNumbersError as error:
        raise InputError(
            f"Column {quoted(name)} must hold numbers, but it {error}. Correct it, or give "
            "--missing with the words that stand for no value."
        ) from error


def choose_variables(
    reader: NumberReader, times: Reading, keep: Collection[str]
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The columns to forecast, and why each of the others is left out."""
    columns: dict[str, Floats] = {}
    ignored: dict[str, str] = {}
    counters: dict[str, Floats] = {}
    for name in reader.columns:
        cells = reader.sheet.columns[name]
        if name in keep:
            columns[name] = read_required(reader, name)
        elif not mostly_numbers(cells):
            is_time = holds_dates(cells) or holds_times_of_day(cells)
            example = listed(sample_text(cells)[:1])
            ignored[name] = "holds times" if is_time else f"holds text, such as {example}"
        else:
            try:
                values = reader.read(name)
            except NotNumbersError as error:
                ignored[name] = str(error)
                continue
            if reason := _why_not(name, values, times):
                ignored[name] = reason
                counters |= {name: values} if reason == "counts the rows" else {}
            else:
                columns[name] = values
    # When nothing else is there, a straight line is what the user wants forecast.
    if not columns and counters:
        name, columns[name] = counters.popitem()
        del ignored[name]
    if not columns:
        reasons = "; ".join(f"{quoted(name)} {why}" for name, why in list(ignored.items())[:5])
        raise InputError(
            f"The table has no column of numbers to forecast{': ' if reasons else ''}{reasons}. "
            "Check --time, --id and --missing."
        )
    return columns, ignored


def side_by_side(columns: Sequence[Floats]) -> Floats:
    """Stack as (row, variable), in blocks that fit the cache: several times quicker when long."""
    values = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        np.stack([column[block] for column in columns], axis=1, out=values[block])
    return values


def without_stopped(
    rows: Rows, placement: Placement, keep: Collection[str]
) -> tuple[Rows, dict[str, str]]:
    """Leave out the variables that are empty, or that ended long before the others."""
    present = ~np.isnan(rows.values)
    if present.all() or not present.any():
        return rows, {}
    for place, name in enumerate(rows.variables):
        if name in keep and not present[:, place].any():
            raise InputError(
                f"Column {quoted(name)} is empty. Leave it out of --targets and --known."
            )
    instants = clock.instants(rows.times)
    judged = [place for place, name in enumerate(rows.variables) if name not in keep]
    reasons = {place: "is empty" for place in judged if not present[:, place].any()}
    judged = [place for place in judged if place not in reasons]
    if judged:
        ends = rows.last_times(judged)
        reach = placement.frequency.nearest_steps(rows.times[[int(np.argmin(instants))]], ends)
        usual = np.sort(reach)[len(reach) // 2]
        for at in np.flatnonzero(usual - reach > np.clip(usual // 4, 48, 1000)):
            reasons[judged[at]] = f"stopped at {moment(ends[int(at)])}"
    if not reasons:
        return rows, {}
    kept = [place for place in range(len(rows.variables)) if place not in reasons]
    names = [rows.variables[place] for place in kept]
    ignored = {rows.variables[place]: why for place, why in sorted(reasons.items())}
    return replace(rows, values=rows.values[:, kept], variables=names), ignored


def _why_not(name: str, values: Floats, times: Reading) -> str | None:
    if np.isnan(values[0]) and np.isnan(values).all():
        return "is empty"
    if (values[:1000] % 1 > 0).any():
        return None
    nameless = UNNAMED.fullmatch(name) is not None and name.endswith((" 0", " 1"))
    if name == "index" or nameless or vocabulary.is_called(name, vocabulary.COUNTER):
        if _counts_up(values):
            return "counts the rows"
    elif len(values) >= 10 and values.min() in (0, 1) and _is_a_run(values):
        return "counts the rows"
    if name == "index" and pd.Index(values).is_unique and values.max() < 100 * len(values):
        return "counts the rows"
    if is_label_name(name) and not vocabulary.is_called(name, vocabulary.SERIES):
        return "is a label"
    if times.dated and _repeats_the_time(name, values, times):
        return "repeats a part of the time"
    return None


def _repeats_the_time(name: str, values: Floats, times: Reading) -> bool:
    dates = clock.from_instants(times.clock_times, None)
    if vocabulary.is_called(name, vocabulary.WEEKDAY):  # counted from any day
        return bool(np.ptp((values - np.asarray(dates.day_of_week)) % 7) == 0)
    if vocabulary.is_called(name, vocabulary.WEEK):
        return bool((values == dates.isocalendar().week.to_numpy(np.int64)).all())
    return any(
        vocabulary.is_called(name, names) and (values == getattr(dates, part)).all()
        for part, names in _TIME_PARTS.items()
    )


def _counts_up(values: Floats) -> bool:
    return _is_a_run(values) or bool(np.mean(np.abs(np.diff(values)) == 1) > 0.8)


def _is_a_run(values: Floats) -> bool:
    """Whether the values are consecutive whole numbers, in any order."""
    return bool(np.ptp(values) == len(values) - 1) and pd.Index(values).is_unique
