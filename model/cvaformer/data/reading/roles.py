"""Settle which columns hold the time and which the ids: by flag, by memory, or by looking."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import vocabulary
from cvaformer.data.reading.dates import Reading, looks_like_date
from cvaformer.data.reading.ids import NO_ID, find_id_columns, is_label_name, read_ids
from cvaformer.data.reading.numbers import mostly_numbers
from cvaformer.data.reading.sheet import Sheet
from cvaformer.data.reading.time_columns import find_time_columns, holds_dates, with_time_of_day
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import listed, quoted


def time_columns(
    sheet: Sheet, options: TableOptions, remembered: TableOptions, variables: Sequence[str]
) -> tuple[str, ...]:
    """No columns means that the rows are steps, in the order that they come in."""
    taken = [*variables, *_given_ids(sheet, options)]
    alias = options.freq or remembered.freq
    stepwise = alias is not None and not Frequency.parse(alias).dated
    if options.time:
        columns = sheet.require(_split(sheet, options.time), "--time")
        return columns if columns[1:] else with_time_of_day(sheet, columns[0], taken)
    columns = sheet.find_all(_split(sheet, remembered.time)) if remembered.time else ()
    # A frame's leftover integer "index" is not the dated one that the model was trained on.
    if columns == ("index",) and not stepwise and not holds_dates(sheet.columns["index"]):
        columns = ()
    if len(columns) == 1 and alias and Frequency.parse(alias).seconds:
        columns = with_time_of_day(sheet, columns[0], taken)
    months = {vocabulary.MONTH_NUMBERS.get(vocabulary.plain(name)) for name in sheet.columns}
    by_month = len(months - {None}) == 12
    columns = columns or (() if by_month else find_time_columns(sheet, taken))
    if columns and (twin := sheet.columns.get(f"{columns[0]} (2)")) is not None:
        _refuse_tables_side_by_side(sheet, columns[0], twin)
    if columns or stepwise:
        return columns
    if by_month or 2 * sum(map(looks_like_date, sheet.columns)) > len(sheet.columns):
        raise InputError(
            "The dates run along the header. Turn the table so that each row is one time."
        )
    if len(sheet.columns) == 1 and sheet.separator:
        raise InputError(
            f"The file has one column, {listed(list(sheet.columns))}. Separate the time from the "
            "values with commas, semicolons or tabs, or give --freq step if there is no time."
        )
    raise InputError(
        f"Found no time column among {listed(list(sheet.columns))}. Name it with --time, and give "
        "--date-format if its dates are unusual; or give --freq step to take the rows in order."
    )


def id_columns(
    sheet: Sheet,
    options: TableOptions,
    remembered: TableOptions,
    free: Sequence[str],
    times: Reading | None,
) -> tuple[str, ...]:
    if options.id is not None:
        return _given_ids(sheet, options)
    if known := sheet.find_all(remembered.id or ()):
        return known
    if remembered.id == () and (times is None or pd.Index(times.clock_times).is_unique):
        return ()
    if times is None:
        labels = [name for name in free if is_label_name(name)]
        return tuple(name for name in labels if not mostly_numbers(sheet.columns[name]))
    offsets = 0 if times.offsets is None else times.offsets
    found = find_id_columns(sheet, free, times.clock_times - offsets)
    for name in found:
        if vocabulary.mentions(name, vocabulary.PART_OF_TIME):
            raise InputError(
                f"{quoted(name)} tells apart the rows that share a time. If it is a part of the "
                "time, give --time with all the time columns; if it names series, give --id."
            )
    return found


def steps_in_order(sheet: Sheet, ids: Sequence[str]) -> Reading:
    series = read_ids(sheet, ids)[0]
    steps = pd.Series(series).groupby(series).cumcount()
    return Reading(np.asarray(steps, np.int64), dated=False)


def _given_ids(sheet: Sheet, options: TableOptions) -> tuple[str, ...]:
    if options.id == (NO_ID,) and not sheet.find(NO_ID):
        return ()
    return sheet.require(options.id or (), "--id")


def _split(sheet: Sheet, time: str) -> list[str]:
    return [time] if sheet.find(time) else time.split(",")


def _refuse_tables_side_by_side(sheet: Sheet, name: str, twin: pa.ChunkedArray) -> None:
    cells = sheet.columns[name]
    if holds_dates(twin) and not twin.equals(cells):
        raise InputError(
            f"Two columns named {quoted(name)} hold different times, as when tables stand side "
            "by side. Join them on one time column, or give --time if one is right for all."
        )
