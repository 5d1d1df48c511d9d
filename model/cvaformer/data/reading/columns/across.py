"""Turn a table whose times run along the header, so that each row is one time."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data import vocabulary
from cvaformer.data.arrays import Bools
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.periods import FEWEST, Period, period_named, run_of_periods
from cvaformer.data.reading.cells.sheet import Sheet, is_text, matches, sample_text, unique_names
from cvaformer.data.reading.columns.ids import are_apart, is_label, labels_apart, labels_of
from cvaformer.data.reading.columns.numbers import mostly_numbers
from cvaformer.data.reading.columns.time_columns import find_time_columns, holds_dates, varies
from cvaformer.data.wording import counted, listed

_TWO_PARTS = re.compile(r"(.+) \((.+)\)")
_PERIODS_A_DAY = (24, 25, 48, 96)
# By the number of time columns, a year or a year and its month, and of numbered columns.
_COUNTED_PARTS = {(1, 4): "quarter", (1, 12): "month", (1, 52): "week", (1, 53): "week"}
_COUNTED_PARTS |= {(2, 31): "day"}
# By the header's grain: the kinds, and the names, of a column that holds its parts.
_FINER: dict[str, tuple[tuple[str, ...], frozenset[str]]] = {
    "year": (("month", "quarter"), vocabulary.MONTH | vocabulary.QUARTER | vocabulary.WEEK),
    "date": (("time of day",), vocabulary.HOUR),
}
VALUE = "value"


def turned(sheet: Sheet) -> Sheet:
    """The sheet itself, unless its header holds times."""
    said = sheet.options.header or sheet.remembered.header
    measures, names = zip(*map(_measure_and_time, sheet.columns), strict=True)
    if said == "times" and not run_of_periods(names):  # as in kWh_1 or pop2020
        names = tuple(re.sub(r"^\D+(?=\d+$)", "", name) for name in names)
    if said == "names" or not (run := run_of_periods(names)):
        if sheet.options.header == "times":
            raise InputError(f"--header times, but {listed(names, 5)} are not times. Leave it out.")
        return sheet
    every, first, original = list(sheet.columns), run[min(run)], sheet
    if first.kind in ("date", "step"):
        sheet = _series_rows(sheet, [every[at] for at in run])
    rest = _without(sheet, [every[at] for at in run])
    dates = _time_of_rows(rest, first, sure=said == "times")
    texts = list(dict.fromkeys(each.text for each in run.values()))
    part = _part_of_time(rest, dates, first, len(texts), sure=said == "times")
    part = "week" if part == "date" and _are_weeks(texts) else part
    if part is None:
        return original
    if dropped := len(original.rows) - len(sheet.rows):
        sheet.notes.append(f"Left out {counted(dropped, 'row')} with no values, such as headings.")
    sheet.limits.check_cells(len(sheet.rows) * len(texts) * (len(rest.columns) + 2))

    rows, blank = len(sheet.rows), pa.chunked_array([pa.nulls(len(sheet.rows), pa.string())])
    by_measure: dict[str, dict[str, pa.ChunkedArray]] = {}
    for at, period in run.items():
        by_measure.setdefault(measures[at], {})[period.text] = sheet.columns[every[at]]
    place, column = np.divmod(np.arange(rows * len(texts)), len(texts))
    turned_cells = [pa.chunked_array([pa.array(texts).take(column)])]
    for cells in by_measure.values():
        parts = [cells.get(text, blank) for text in texts]
        kind = parts[0].type if len({each.type for each in parts}) == 1 else pa.string()
        joined = pa.chunked_array([c for each in parts for c in each.cast(kind).chunks], kind)
        turned_cells.append(joined.take(column * rows + place))
    if any("\\" in name for name in rest.columns) and is_text(
        turned_cells[1]
    ):  # Eurostat's "geo\\time", and its flags
        turned_cells[1] = pc.replace_substring_regex(turned_cells[1], r" [a-z]+ *$", "")
    ids = None if dates else labels_apart(rest)
    finer = [name for name in ids or () if _divides(rest, name, first)][:1]
    time, *values = unique_names([*rest.columns, part, *by_measure])[len(rest.columns) :]
    columns = {name: cells.take(place) for name, cells in rest.columns.items()}
    columns |= dict(zip([time, *values], turned_cells, strict=True))
    sheet.notes.append(
        f"Read {listed([every[min(run)], every[max(run)]])} and the names between them as times. "
        "If they name variables, give --header names."
    )
    result = replace(sheet, columns=columns, rows=sheet.rows[place], labels=(*rest.columns,))
    if finer or (dates and part == "day"):  # every month has a cell for the 31st
        result = result.where(_filled(turned_cells[1]))
    ids = ids and tuple(name for name in ids if name not in finer)
    return replace(result, times=(*dates, time, *finer), ids=ids)


def _filled(cells: pa.ChunkedArray) -> Bools:
    return matches(cells, r"\S") if is_text(cells) else np.asarray(cells.is_valid(), bool)


def _without(sheet: Sheet, names: list[str]) -> Sheet:
    gone = {*names}
    return replace(sheet, columns={n: c for n, c in sheet.columns.items() if n not in gone})


def _series_rows(sheet: Sheet, times: list[str]) -> Sheet:
    """Without headings, footnotes and copies of the header, and with merged labels filled in."""
    name, labels = next(iter(sheet.columns.items()))
    keep = np.logical_or.reduce([_filled(sheet.columns[time]) for time in times])
    keep &= np.asarray(pc.not_equal(labels.cast(pa.string()), pa.scalar(name)).fill_null(True))
    if not keep.any():
        return sheet
    rest, labelled = _without(sheet, times).where(keep), _filled(labels)
    # A blank may be a label too, as of a country with no provinces, but then no rows are alike.
    if name not in times and not labelled[keep].all() and not are_apart(rest, labels_apart(rest)):
        above = np.maximum.accumulate(np.arange(len(labelled)) * labelled)
        sheet = replace(sheet, columns=sheet.columns | {name: labels.take(above)})
    return sheet.where(keep)


def _time_of_rows(rest: Sheet, first: Period, *, sure: bool) -> tuple[str, ...]:
    """The columns that give each row's day or year. A series' launch date is not one."""
    dates = rest.find_all(filter(None, [rest.options.time])) or find_time_columns(rest, ())
    if first.kind == "date":
        labels = [name for name in rest.columns if is_label(rest, name)]
        dated = any(map(holds_dates, [*rest.columns.values()][:1]))
        series = sure or (not dated and are_apart(rest, labels))
        if series or any(_divides(rest, name, first) for name in dates):
            return ()
    by_year = any(vocabulary.mentions(name, vocabulary.YEAR) for name in dates)
    whole = first.kind in ("date", "step", "number")
    return () if whole and not by_year and not any(varies(rest, name) for name in dates) else dates


def _divides(rest: Sheet, name: str, first: Period) -> bool:
    """Whether the column holds parts of the header's periods, as months are of years."""
    kinds, words = _FINER.get(first.grain, ((), frozenset()))
    periods = [period_named(text) for text in labels_of(rest, name)[1][:60]] if kinds else []
    found = [each.kind for each in periods if each]
    if len(found) < max(FEWEST, len(periods) - 1):  # one may be a total
        return False
    return found[0] in kinds or (found[0] == "number" and vocabulary.is_called(name, words))


def _are_weeks(texts: list[str]) -> bool:
    """True of 2024-12 and 2024-13, but not of the fiscal years 2011-12 and 2012-13."""
    plain = {re.sub(r"[-/]", "", text) for text in texts}
    return any(re.fullmatch(r"\d{4}13", text) and f"{text[:4]}14" in plain for text in plain)


def _measure_and_time(name: str) -> tuple[str, str]:
    """A header of two rows gives names such as "units (Jan 2024)", and also "Jan (2024)"."""
    footnoted = (own := period_named(name)) and own.grain == "year"  # as in "2022 (a)"
    if not footnoted and (parts := _TWO_PARTS.fullmatch(name)):
        for measure, time in (parts.groups(), parts.groups()[::-1]):
            period = period_named(time)
            if period and period.kind != "number" and not period_named(measure):
                return measure, time
    return VALUE, name


def _part_of_time(
    rest: Sheet, dates: tuple[str, ...], first: Period, count: int, *, sure: bool
) -> str | None:
    """What the header says of the time, beside the columns `dates`. None if it holds names."""
    if not dates:
        if first.kind in ("month", "quarter", "time of day"):
            raise InputError(
                f"Each column is a {first.kind}, but nothing says which "
                f"{'day' if first.kind == 'time of day' else 'year'} it is in. Add that to the "
                "header or as a column, or give --header names if they name variables."
            )
        # Bare numbers are also what pandas calls columns that have no names.
        labelled = any(not mostly_numbers(cells) for cells in rest.columns.values())
        if first.kind == "number" and not sure and (rest.stepwise or not labelled):
            return None
        return "date" if first.kind == "date" else "step"
    if not holds_dates(rest.columns[dates[0]]) and vocabulary.mentions(dates[0], vocabulary.YEAR):
        if first.kind == "month" or (first.kind == "quarter" and count <= 4):
            return first.kind
        if first.kind in ("number", "step") and (len(dates), count) in _COUNTED_PARTS:
            return _COUNTED_PARTS[len(dates), count]
    timed = len(dates) > 1 and holds_dates(rest.columns[dates[0]])
    if timed or any(
        re.search(r"(?!00:00)\b\d\d?:\d\d", t) for t in sample_text(rest.columns[dates[0]])
    ):
        return None
    if first.kind == "time of day" or (count in _PERIODS_A_DAY and (sure or first.kind == "hour")):
        return "time" if first.kind == "time of day" else "hour"
    if first.kind == "number" and count in _PERIODS_A_DAY and not rest.remembered.time:
        raise InputError(
            f"Each date has {count} numbered columns. Give --header times if they are parts of "
            "the day, or --header names if they are variables."
        )
    return None
