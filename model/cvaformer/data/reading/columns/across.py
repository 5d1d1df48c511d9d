"""Turn a table whose times run along the header, so that each row is one time."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cvaformer.data import vocabulary
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.periods import Period, period_named, run_of_periods
from cvaformer.data.reading.cells.sheet import Sheet, sample_text, unique_names
from cvaformer.data.reading.columns.ids import labels_apart
from cvaformer.data.reading.columns.numbers import mostly_numbers
from cvaformer.data.reading.columns.time_columns import find_time_columns, holds_dates, varies
from cvaformer.data.wording import listed

_TWO_PARTS = re.compile(r"(.+) \((.+)\)")
_PERIODS_A_DAY = (24, 25, 48, 96)
# By the number of time columns, a year or a year and its month, and of numbered columns.
_COUNTED_PARTS = {(1, 4): "quarter", (1, 12): "month", (1, 52): "week", (1, 53): "week"}
_COUNTED_PARTS |= {(2, 31): "day"}
VALUE = "value"


def turned(sheet: Sheet) -> Sheet:
    """The sheet itself, unless its header holds times."""
    said = sheet.options.header or sheet.remembered.header
    measures, names = zip(*map(_measure_and_time, sheet.columns), strict=True)
    if said == "names" or not (run := run_of_periods(names)):
        if sheet.options.header == "times":
            raise InputError(f"--header times, but {listed(names, 5)} are not times. Leave it out.")
        return sheet
    every = list(sheet.columns)
    rest = replace(
        sheet, columns={n: sheet.columns[n] for at, n in enumerate(every) if at not in run}
    )
    dates = rest.find_all(filter(None, [sheet.options.time])) or find_time_columns(rest, ())
    by_year = [name for name in dates if vocabulary.mentions(name, vocabulary.YEAR)]
    whole = next(iter(run.values())).kind in ("date", "step", "number")
    if whole and not by_year and not any(varies(rest, name) for name in dates):
        dates = ()
    texts = list(dict.fromkeys(each.text for each in run.values()))
    part = _part_of_time(rest, dates, run[min(run)], len(texts), sure=said == "times")
    if part is None:
        return sheet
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
    time, *values = unique_names([*rest.columns, part, *by_measure])[len(rest.columns) :]
    columns = {name: cells.take(place) for name, cells in rest.columns.items()}
    columns |= dict(zip([time, *values], turned_cells, strict=True))
    sheet.notes.append(
        f"Read {listed([every[min(run)], every[max(run)]])} and the names between them as times. "
        "If they name variables, give --header names."
    )
    result = replace(sheet, columns=columns, rows=sheet.rows[place], labels=(*rest.columns,))
    if dates and part == "day":  # every month has a column for the 31st
        result = result.where(
            np.array([bool(str(c or "").strip()) for c in turned_cells[1].to_pylist()])
        )
    ids = None if dates else labels_apart(rest)
    return replace(result, times=(*dates, time), ids=ids)


def _measure_and_time(name: str) -> tuple[str, str]:
    """A header of two rows gives names such as "units (Jan 2024)", and also "Jan (2024)"."""
    if parts := _TWO_PARTS.fullmatch(name):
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
        if first.kind in ("month", "quarter"):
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
