"""Whichever rules led to it, a result that makes no sense is refused."""

import shlex
from collections.abc import Sequence
from typing import Any

from cvaformer.data import vocabulary
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.periods import run_of_periods
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.columns.ids import is_label_name, labels_of
from cvaformer.data.reading.columns.time_columns import holds_dates
from cvaformer.data.series import Rows
from cvaformer.data.time.spacing import Placement
from cvaformer.data.wording import counted, listed, moment, quoted

_LEAST_FILL = 0.2


def refuse_times_as_names(sheet: Sheet, variables: Sequence[str]) -> None:
    run: dict[int, Any] = run_of_periods(variables)
    kinds = {each.kind for each in run.values()} & {"date", "month", "time of day"}
    days = [at for at, name in enumerate(variables) if vocabulary.is_called(name, vocabulary.DAYS)]
    if len(days) > 4 or [*variables] == [*map(str, range(1, 32))]:
        kinds, run = {"day"}, dict.fromkeys(days or range(31))
    if kinds and 2 * len(run) > len(variables) and sheet.options.header != "names":
        cure = (
            "--header times if each row is a series" if "date" in kinds else "one row for each time"
        )
        raise InputError(
            f"The variables would be {listed([variables[at] for at in run], 3)}, which are times, "
            f"and the rows have times too. Give --header names if that is meant, or {cure}."
        )


def refuse_times_as_ids(sheet: Sheet, id_names: Sequence[str], time_names: Sequence[str]) -> None:
    for name in id_names:
        labels = sorted(labels_of(sheet, name)[1], key=lambda label: (len(label), label))
        kinds = {each.kind for each in run_of_periods(labels).values()}
        slots = "number" in kinds and len(labels) in (24, 48, 96) and not is_label_name(name)
        yearly = vocabulary.mentions(name, vocabulary.YEAR) and "date" in kinds
        yearly &= not any(holds_dates(sheet.columns[each]) for each in time_names)
        named = vocabulary.mentions(name, vocabulary.PART_OF_TIME)
        if yearly or named or slots or kinds & {"month", "time of day"}:
            parts = [name, *time_names] if yearly else [*time_names, name]
            raise InputError(
                f"{quoted(name)} tells apart the rows that share a time. If it is a part of the "
                f"time, give --time {shlex.quote(','.join(parts))}; if it names "
                f"series, give --id {shlex.quote(','.join(id_names))}."
            )


def refuse_mostly_gaps(rows: Rows, placement: Placement) -> None:
    if placement.fill < _LEAST_FILL and len(placement.gaps) > 1:
        step, first, last = placement.frequency, rows.times.min(), rows.times.max()
        raise InputError(
            f"{counted(len(rows.times), 'row')} would spread over {placement.gaps.sum():,} steps "
            f"of {step}, from {moment(first)} to {moment(last)}, which is mostly gaps. Give a "
            "longer --freq with --aggregate sum or mean, or --freq step to take the rows in "
            "order. If the gaps are real, give --absent zero or --absent missing."
        )
