"""From a file or DataFrame to a `Table`, one step after another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.checks import totals
from cvaformer.data.reading.checks.sentinels import mask_all_sentinels
from cvaformer.data.reading.checks.suspicions import refuse_merged_series, refuse_swapped_dates
from cvaformer.data.reading.columns.ids import given_ids, id_columns, read_ids
from cvaformer.data.reading.columns.numbers import NumberReader, missing_entries
from cvaformer.data.reading.columns.row_times import read_row_times, time_axis
from cvaformer.data.reading.columns.time_columns import time_columns
from cvaformer.data.reading.columns.variables import choose_variables, match_variables, to_matrix
from cvaformer.data.reading.grid import layout
from cvaformer.data.reading.grid.until import hide_later, rows_until, up_to
from cvaformer.data.reading.sources.files import Source, open_sheet
from cvaformer.data.series import Rows, filled_rows, in_order
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time import clock, dates, zones
from cvaformer.data.wording import counted

_NO_OPTIONS = TableOptions()


def read_table(
    source: Source,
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
    sheet = replace(sheet, options=options, remembered=past)
    if not len(sheet.rows) or not sheet.columns:
        raise InputError("The table has no rows of data. Export it again.")
    kept = list(filter(None, map(sheet.find, keep)))
    rows, settled, ignored = _read_rows(sheet, variables, kept)
    notes = sheet.notes
    rows = totals.without_summed_last_row(rows, notes)
    if options.until:
        rows = rows_until(rows, options.until, settled.date_format, ahead)

    missing = mask_all_sentinels(rows, settled.missing or (), notes, lone=variables is None)
    count = len(rows.times)
    rows = in_order(rows, "Correct the rows, or give --id if they belong to different series.")
    if repeats := count - len(rows.times):
        notes.append(f"Merged {counted(repeats, 'row')} with an earlier row of the same time.")

    absent = options.absent or past.absent
    placement = layout.place_rows(sheet, rows, absent)
    if variables is None:
        rows, stopped = layout.without_stopped(rows, placement.frequency, kept)
        ignored |= stopped
        if absent is None:
            layout.ask_about_absent_rows(rows, placement)
    table = layout.lay_out(rows, placement, absent, notes)
    if options.until and ahead:
        # A later step that has no row must not count as a target of zero.
        late = ~up_to(table.times, options.until, settled.date_format)
        table = replace(table, values=hide_later(table, late, ahead))

    zone = zones.zone_name(clock.zone_of(table.times))
    found = {"freq": table.frequency.alias, "timezone": zone, "absent": absent}
    settled = settled.model_copy(update=found | {"missing": missing or None})
    return replace(table, options=settled, ignored=ignored, notes=tuple(notes))


def _read_rows(
    sheet: Sheet, variables: Sequence[str] | None, kept: Sequence[str]
) -> tuple[Rows, TableOptions, dict[str, str]]:
    """The rows as they come, what their spelling settled, and why other columns are left out."""
    options, past = sheet.options, sheet.remembered
    wanted = kept if variables is None else match_variables(sheet, variables)
    time_names = time_columns(sheet, [*wanted, *given_ids(sheet)])
    reading = read_row_times(sheet, time_names) if time_names else None
    if reading is not None:
        timed = totals.rows_with_times(sheet, time_names, reading)
        sheet, reading = sheet.where(timed), reading.where(timed)
        data = ~totals.dated_totals(sheet, time_names, reading.clock_times)
        sheet, reading = sheet.where(data), reading.where(data)
        if not options.date_format:
            refuse_swapped_dates(sheet, time_names, reading)
    free = [name for name in sheet.columns if name not in {*time_names, *wanted}]
    id_names = id_columns(sheet, free, reading)
    series, ids = read_ids(sheet, id_names)
    if reading is None:  # the rows are steps, in the order that they come in
        steps = pd.Series(series).groupby(series).cumcount()
        reading = dates.Reading(np.asarray(steps, np.int64), dated=False)

    others = [name for name in sheet.columns if name not in time_names + id_names]
    numbers = NumberReader(sheet, others, missing_entries(sheet, variables or ()))
    if variables is None:
        read, ignored = choose_variables(numbers, reading, kept)
    else:
        read = dict(zip(variables, map(numbers.require, wanted), strict=True))
        ignored = {name: "is not a variable of the model" for name in free if name not in id_names}
    values = to_matrix(list(read.values()))
    times = time_axis(sheet, reading, series, filled_rows(values))
    rows = Rows(times, series, values, list(read), ids if id_names else None)
    # An empty tuple of ids is the user's word that there are none.
    said = options.id is not None or past.id == ()
    # A label that training accepted must not stop a forecast from some of the same rows.
    unsettled = not sheet.find_all(past.id) if past.id else past.time is None
    if not said and unsettled:
        refuse_merged_series(sheet, rows, free, id_names)

    settled = TableOptions(
        time=",".join(time_names) or None,
        id=id_names or (() if said else None),
        missing=numbers.missing,
        encoding=options.encoding or past.encoding,
        date_format=reading.date_format or options.date_format or past.date_format,
        decimal=numbers.settled or past.decimal,
    )
    return rows, settled, ignored
