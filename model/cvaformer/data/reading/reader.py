"""From a file or DataFrame to a `Table`, one step after another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.checks.hidden_series import refuse_merged_series
from cvaformer.data.reading.checks.sentinels import NO_SENTINELS, find_sentinels
from cvaformer.data.reading.checks.swaps import refuse_swapped_dates
from cvaformer.data.reading.checks.totals import (
    dated_totals,
    rows_with_times,
    without_summed_last_row,
)
from cvaformer.data.reading.columns.ids import given_ids, id_columns, read_ids, steps_in_order
from cvaformer.data.reading.columns.numbers import NumberReader, with_column_names
from cvaformer.data.reading.columns.row_times import read_row_times, time_axis
from cvaformer.data.reading.columns.time_columns import time_columns
from cvaformer.data.reading.columns.variables import (
    choose_variables,
    match_variables,
    read_required,
    side_by_side,
    without_stopped,
)
from cvaformer.data.reading.grid.layout import (
    ask_about_absent_rows,
    count_without_zeros,
    lay_out,
    without_strays,
)
from cvaformer.data.reading.grid.until import rows_until, without_later_zeros
from cvaformer.data.reading.sources.files import open_sheet
from cvaformer.data.series import Rows, filled_rows, in_order, mask_sentinels
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time import clock, spacing
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.zones import zone_name
from cvaformer.data.wording import counted

_NO_OPTIONS = TableOptions()


def read_table(
    source: str | Path | pd.DataFrame,
    options: TableOptions = _NO_OPTIONS,
    *,
    variables: Sequence[str] | None = None,
    remembered: TableOptions | None = None,
    keep: Sequence[str] = (),
    ahead: KnownAhead | None = None,
) -> Table:
    """Read a wide or long table into regular series, or raise an `InputError` that says why not.

    `variables` are a model's: exactly those columns are read, in that order, whatever they hold.
    `remembered` is the training table's `Table.options`. It settles what this table leaves open.
    `keep` names columns that the user asked for, which are never left out as counters or stopped.
    `ahead` names the variables that are read beyond `options.until`.
    """
    past = remembered or _NO_OPTIONS
    sheet = open_sheet(source, options.encoding, past.encoding)
    if not len(sheet.rows) or not sheet.columns:
        raise InputError("The table has no rows of data. Export it again.")
    kept = list(filter(None, map(sheet.find, keep)))
    rows, settled, ignored = _read_rows(sheet, options, past, variables, kept)
    notes = sheet.notes
    rows = without_summed_last_row(rows, notes)
    if options.until:
        rows = rows_until(rows, options.until, settled.date_format, ahead)

    missing = settled.missing or ()
    mask_sentinels(rows.values, rows.variables, missing)
    if NO_SENTINELS not in missing:
        missing += tuple(find_sentinels(rows.values, rows.variables, missing, notes))

    count = len(rows.times)
    rows = in_order(rows, "Correct the rows, or give --id if they belong to different series.")
    if repeats := count - len(rows.times):
        notes.append(f"Merged {counted(repeats, 'row')} with an earlier row of the same time.")

    absent = options.absent or past.absent
    placement = _place(rows, options, past)
    if variables is None:
        rows, stopped = without_stopped(rows, placement, kept)
        ignored |= stopped
        if absent is None:
            ask_about_absent_rows(rows, placement)
    table = lay_out(*without_strays(rows, placement, notes), absent, notes)
    if options.until and ahead:
        table = without_later_zeros(table, options.until, settled.date_format, ahead)

    zone = clock.zone_of(table.times)
    from_rows = {
        "freq": table.frequency.alias,
        "timezone": zone and zone_name(zone),
        "missing": missing or None,
        "absent": absent,
    }
    settled = settled.model_copy(update=from_rows)
    return replace(table, options=settled, ignored=ignored, notes=tuple(notes))


def _read_rows(
    sheet: Sheet,
    options: TableOptions,
    past: TableOptions,
    variables: Sequence[str] | None,
    kept: Sequence[str],
) -> tuple[Rows, TableOptions, dict[str, str]]:
    """The rows as they come, what their spelling settled, and why other columns are left out."""
    wanted = kept if variables is None else match_variables(sheet, variables)
    time_names = time_columns(sheet, options, past, [*wanted, *given_ids(sheet, options)])
    reading = read_row_times(sheet, time_names, options, past) if time_names else None
    if reading is not None:
        timed = rows_with_times(sheet, time_names, reading)
        sheet, reading = sheet.where(timed), reading.where(timed)
        data = ~dated_totals(sheet, time_names, reading.clock_times, options.decimal)
        sheet, reading = sheet.where(data), reading.where(data)
        if not options.date_format:
            refuse_swapped_dates(sheet, time_names, reading)
    free = [name for name in sheet.columns if name not in {*time_names, *wanted}]
    id_names = id_columns(sheet, options, past, free, reading)
    reading = reading or steps_in_order(sheet, id_names)
    series, ids = read_ids(sheet, id_names)

    others = [name for name in sheet.columns if name not in time_names + id_names]
    missing = past.missing or ()
    if options.missing is not None:
        missing = with_column_names(sheet, options.missing, variables or ())
    numbers = NumberReader(sheet, others, options.decimal, past.decimal, missing)
    if variables is None:
        read, ignored = choose_variables(numbers, reading, kept)
    else:
        read = {
            name: read_required(numbers, column)
            for name, column in zip(variables, wanted, strict=True)
        }
        ignored = {name: "is not a variable of the model" for name in free if name not in id_names}
    values = side_by_side(list(read.values()))
    times = time_axis(reading, series, filled_rows(values), options, past, sheet.notes)
    # An empty tuple of ids is the user's word that there are none.
    said = options.id is not None or past.id == ()
    # A label that training accepted must not stop a forecast from some of the same rows.
    unsettled = not sheet.find_all(past.id) if past.id else past.time is None
    if not said and unsettled:
        refuse_merged_series(sheet, free, id_names, series, clock.instants(times), values)

    settled = TableOptions(
        time=",".join(time_names) or None,
        id=id_names or (() if said else None),
        missing=missing,
        encoding=options.encoding or past.encoding,
        date_format=reading.date_format or options.date_format or past.date_format,
        decimal=numbers.settled or past.decimal,
    )
    rows = Rows(times, series, values, list(read), ids if id_names else None)
    return rows, settled, ignored


def _place(rows: Rows, options: TableOptions, past: TableOptions) -> spacing.Placement:
    absent = options.absent or past.absent
    alias = options.freq or past.freq
    if alias is None:
        sparse = absent is not None or count_without_zeros(rows) is not None
        return spacing.infer_placement(rows.times, rows.series, sparse=sparse)
    frequency = Frequency.parse(alias)
    if past.freq and Frequency.parse(past.freq).step != frequency.step:
        raise InputError(
            f"The model's frequency is {past.freq}, not --freq {alias}. Leave the flag out, or "
            "train a model on this table."
        )
    placement = spacing.place(rows.times, rows.series, frequency)
    if options.freq is None:
        spacing.refuse_coarser(placement.gaps, placement.frequency, sparse=absent == "zero")
    return placement
