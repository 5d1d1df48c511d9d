"""From a file or a frame to a `Table`, one step after another."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvaformer.data.errors import InputError
from cvaformer.data.labels import YES_OR_NO
from cvaformer.data.options import TableOptions
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.checks import sense, suspicions, totals
from cvaformer.data.reading.checks.sentinels import mask_all_sentinels
from cvaformer.data.reading.columns.across import turned
from cvaformer.data.reading.columns.ids import attributes_of, given_ids, id_columns, read_ids
from cvaformer.data.reading.columns.numbers import NumberReader, missing_entries
from cvaformer.data.reading.columns.row_times import read_row_times, time_axis
from cvaformer.data.reading.columns.rules import OTHERS, rules_of, with_count
from cvaformer.data.reading.columns.time_columns import time_columns
from cvaformer.data.reading.columns.variables import choose_variables, match_variables, to_matrix
from cvaformer.data.reading.grid import layout
from cvaformer.data.reading.grid.aggregate import combine_rows
from cvaformer.data.reading.grid.repeats import without_repeats
from cvaformer.data.reading.grid.until import hide_later, rows_until
from cvaformer.data.reading.sources.files import open_sheet
from cvaformer.data.series import Rows, filled_rows
from cvaformer.data.sources import Source
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time import clock, dates, zones
from cvaformer.data.time.spacing import place
from cvaformer.data.time.spans import up_to
from cvaformer.data.wording import quoted

_NO_OPTIONS = TableOptions()


class _Wanted(NamedTuple):
    """The columns that the user named, as the sheet spells them."""

    variables: Sequence[str] | None
    kept: list[str]
    known: list[str]
    static: Sequence[str]


class _Read(NamedTuple):
    rows: Rows  # as they come
    settled: TableOptions  # by their spelling
    ignored: dict[str, str]
    rules: list[str]  # of --aggregate, by variable
    attributes: pd.DataFrame  # by id


def read_table(
    source: Source,
    options: TableOptions = _NO_OPTIONS,
    *,
    variables: Sequence[str] | None = None,
    remembered: TableOptions | None = None,
    keep: Sequence[str] = (),
    known: Sequence[str] = (),
    static: Sequence[str] = (),
    ahead: KnownAhead | None = None,
) -> Table:
    """Read a wide or long table into regular series, or raise an `InputError` that says why not.

    `variables` are a model's: exactly those columns are read, in that order, whatever they hold.
    `remembered` is the training table's `Table.options`. It settles what this table leaves open.
    `keep` names columns that the user asked for, which are never left out as counters or stopped.
    `known` names more of those, which may hold text.
    `static` names columns that describe an id, and are no variables.
    `ahead` names the variables that are read beyond `options.until`.
    """
    past = remembered or _NO_OPTIONS
    sheet = open_sheet(source, options, past)
    if not len(sheet.rows) or not sheet.columns:
        raise InputError("The table has no rows of data. Export it again.")
    layout.check_frequency(sheet)
    sheet = with_count(turned(sheet))
    kept, texts = ([*filter(None, map(sheet.find, names))] for names in ([*keep, *known], known))
    wanted = _Wanted(
        variables, kept, texts, sheet.require(static, "The model" if remembered else "--static")
    )
    rows, settled, ignored, rules, attributes = _read_rows(sheet, wanted)
    rows = totals.without_summed_last_row(rows, sheet.notes)
    if options.until:
        rows = rows_until(rows, options.until, settled.date_format, ahead)

    missing = mask_all_sentinels(rows, settled.missing or (), sheet.notes, lone=variables is None)
    absent = options.absent or past.absent
    if rules:
        rows, frequency, events = combine_rows(sheet, rows, rules, [*known, *texts])
        placement = place(rows.times, rows.series, frequency, sparse=True)
        gaps, absent = None, "zero" if events else absent
    else:
        rows, placement = layout.place_rows(sheet, without_repeats(rows, sheet.notes), absent)
        gaps = absent
    if variables is None:
        rows, stopped = layout.without_stopped(rows, placement.frequency, kept)
        ignored |= stopped
        if absent is None and not rules:
            layout.ask_about_absent_rows(rows, placement)
    table = layout.lay_out(sheet, rows, placement, gaps)
    if options.until and ahead:
        # A later step that has no row must not count as a target of zero.
        late = ~up_to(table.times, options.until, settled.date_format)
        table = replace(table, values=hide_later(table, late, ahead))

    zone = zones.zone_name(clock.zone_of(table.times))
    found = {"freq": table.frequency.alias, "timezone": zone, "absent": absent}
    by_id = attributes.reindex(table.ids or [""])
    return replace(
        table,
        options=settled.model_copy(update=found | {"missing": missing or None}),
        ignored=ignored,
        notes=tuple(sheet.notes),
        attributes={name: (*by_id[name].tolist(),) for name in by_id.columns},
    )


def _read_rows(sheet: Sheet, wanted: _Wanted) -> _Read:
    options, past, variables = sheet.options, sheet.remembered, wanted.variables
    rules = rules_of(sheet)
    named = [name for name in rules if name in sheet.columns]
    taken = [*wanted.kept, *named] if variables is None else match_variables(sheet, variables)
    time_names = time_columns(sheet, [*taken, *given_ids(sheet), *wanted.static])
    reading = read_row_times(sheet, time_names) if time_names else None
    if reading is not None:
        timed = totals.rows_with_times(sheet, time_names, reading)
        sheet, reading = sheet.where(timed), reading.where(timed)
        data = ~totals.dated_totals(sheet, time_names, reading.clock_times)
        sheet, reading = sheet.where(data), reading.where(data)
        if not options.date_format:
            suspicions.refuse_swapped_dates(sheet, time_names, reading)
    free = [name for name in sheet.columns if name not in {*time_names, *taken}]
    id_names = id_columns(sheet, free, reading)
    series, ids = read_ids(sheet, id_names)
    if reading is None:  # the rows are steps, in the order that they come in
        steps = pd.Series(series).groupby(series).cumcount()
        reading = dates.Reading(np.asarray(steps, np.int64), dated=False)

    others = [
        name for name in sheet.columns if name not in (*time_names, *id_names, *wanted.static)
    ]
    if variables is not None or (rules and OTHERS not in rules):
        why = "is not in --aggregate" if variables is None else "is not a variable of the model"
        ignored = {name: why for name in others if name not in taken}
    else:
        ignored = {}
    numbers = NumberReader(
        sheet,
        [name for name in others if not (rules and name in ignored)],
        missing_entries(sheet, variables or ()),
    )
    if variables is None:
        read, unread = choose_variables(numbers, reading, taken, wanted.known)
        ignored, taken = ignored | unread, list(read)
    else:
        read = dict(zip(variables, map(numbers.require, taken), strict=True))
    values = to_matrix(list(read.values()))
    times = time_axis(sheet, reading, series, filled_rows(values))
    rows = Rows(times, series, values, list(read), ids if id_names else None)
    # An empty tuple of ids is the user's word that there are none.
    said = options.id is not None or past.id == ()
    # A label that training accepted must not stop a forecast from some of the same rows.
    if not said and (not sheet.find_all(past.id) if past.id else past.time is None):
        sense.refuse_times_as_ids(sheet, id_names if sheet.ids is None else (), time_names)
        if not rules and not sheet.times:
            suspicions.refuse_merged_series(sheet, rows, free, id_names)
    if variables is None:
        sense.refuse_times_as_names(sheet, rows.variables)

    names = dict(zip(taken, read, strict=True))  # by column
    settled = TableOptions(
        time=",".join(time_names) or None,
        id=id_names or (() if said or rules else None),
        missing=numbers.missing,
        encoding=options.encoding or past.encoding,
        date_format=reading.date_format or options.date_format or past.date_format,
        decimal=numbers.settled or past.decimal,
        sheet=sheet.name,
        header=options.header or past.header,
        aggregate=sheet.aggregation or None,
        units={names[column]: each for column, each in numbers.units.items() if column in names},
        labels={names[column]: each for column, each in numbers.labels.items() if column in names},
    )
    describing = dict.fromkeys([*id_names, *wanted.static, *(ignored if id_names else ())])
    attributes = pd.DataFrame(attributes_of(sheet, [*describing], series, wanted.static), ids)
    own_rules = [_rule(name, rules, numbers) for name in taken] if rules else []
    return _Read(rows, settled, ignored, own_rules, attributes)


def _rule(name: str, rules: dict[str, str], numbers: NumberReader) -> str:
    is_text = numbers.labels.get(name, YES_OR_NO) != YES_OR_NO
    rule = rules.get(name) or ("last" if is_text else rules.get(OTHERS))
    if rule is None or (is_text and rule not in ("first", "last")):
        wanted = f"{name}={'last' if is_text else 'mean'}"
        raise InputError(f"--aggregate needs a rule that suits {quoted(name)}, such as {wanted}.")
    return rule
