"""Lay placed rows out as regular series, with a row for every step."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data import vocabulary
from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.checks.sense import refuse_mostly_gaps
from cvaformer.data.series import Rows, fill_grid, filled_rows, value_spans
from cvaformer.data.table import Table
from cvaformer.data.time.calendars import OpeningHours
from cvaformer.data.time.clock import clock_times
from cvaformer.data.time.find_calendar import with_opening_hours
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.spacing import Placement, place, refuse_coarser
from cvaformer.data.wording import counted, listed, moment, quoted


def lay_out(sheet: Sheet, rows: Rows, placement: Placement, absent: str | None) -> Table:
    """Each series runs from its first value to its last."""
    notes = sheet.notes
    rows, placement = _without_strays(rows, placement, notes)
    frequency, origins, steps = placement.frequency, placement.origins, placement.steps
    series, filled = rows.series, np.flatnonzero(filled_rows(rows.values))
    # Steps from each row with a value back to the one before it; 0 at the start of a series.
    gaps = np.append(0, np.diff(steps[filled]) * (np.diff(series[filled]) == 0))
    _refuse_far_rows(rows, filled, gaps[1:], frequency, absent)
    if absent is None and not sheet.remembered.freq and not sheet.aggregation:
        refuse_mostly_gaps(rows, placement)
    spans = value_spans(rows.values, series.searchsorted(np.arange(len(origins) + 1)))
    first, last = steps[spans[0]], steps[spans[1]]
    stale: list[str] = []
    if (frequency.dated and rows.ids) or absent == "zero":
        end = frequency.nearest_steps(origins, _end_of_readings(rows))
        patience = max(frequency.seasons[:1] or (4,)) * (4 if absent == "zero" else 1)
        longest = np.maximum.reduceat(gaps, filled.searchsorted(spans[0]))
        stale = rows.ids_of(end - last > np.maximum(patience, 2 * longest))
        # Days without sales come after an item's last row as well as between its rows.
        last = np.maximum(last, end) if absent == "zero" else last

    lengths = last - first + 1
    sheet.check_grid(int(lengths.sum(dtype=float)), len(steps), len(rows.variables), frequency)
    bounds = np.append(0, np.cumsum(lengths))
    grid_steps = np.arange(bounds[-1]) - (bounds[:-1] - first).repeat(lengths)
    inside = (steps >= first[series]) & (steps <= last[series])
    places = ((bounds[:-1] - first)[series] + steps)[inside]
    if len(places) == len(steps) == len(grid_steps):
        values = np.ascontiguousarray(rows.values)
    else:
        zeros = grid_steps <= end.repeat(lengths) if absent == "zero" else None
        values = fill_grid(rows.values.compress(inside, axis=0), places, len(grid_steps), zeros)

    if trimmed := len(steps) - len(places):
        notes.append(f"Left out {counted(trimmed, 'row')} with no values at the start or end.")
    if absent_steps := len(values) - len(places):
        meaning = absent or "missing (--absent zero reads them as 0)"
        notes.append(f"Read {counted(absent_steps, 'step')} with no row as {meaning}.")
    if rows.ids is None and gaps.max() > max(30, absent_steps // 2):
        notes.append(
            f"{gaps.max() - 1:,} steps in a row have no value, up to "
            f"{rows.name(int(filled[gaps.argmax()]))}. Check the year if that is a surprise."
        )
    if stale:
        notes.append(
            f"{counted(len(stale), 'id')} stopped long before the table's end: {listed(stale)}."
        )
    return Table(
        variables=tuple(rows.variables),
        values=values,
        times=frequency.shift(origins.repeat(lengths), grid_steps),
        bounds=bounds,
        ids=None if rows.ids is None else tuple(rows.ids),
        frequency=frequency,
        stale=tuple(stale),
        absent_steps=absent_steps,
    )


def _without_strays(rows: Rows, placement: Placement, notes: list[str]) -> tuple[Rows, Placement]:
    """Leave out the rows that are off the grid, and the series that then have no values."""
    step = placement.frequency
    if placement.moved:
        notes.append(f"Moved {counted(placement.moved, 'time')} to the nearest {step} step.")
    if strays := np.flatnonzero(placement.stray & filled_rows(rows.values)).tolist():
        count, first = counted(len(strays), "row"), rows.name(strays[0])
        notes.append(f"Left out {count} between {step} steps (first: {first}).")
    alive = np.bincount(rows.series, filled_rows(rows.values) & ~placement.stray) > 0
    if not alive.any():
        raise InputError(f"The table has no values of {listed(rows.variables)}. Check --missing.")
    if empty := rows.ids_of(~alive):
        notes.append(f"Left out {counted(len(empty), 'id')} with no values: {listed(empty)}.")
    keep = alive[rows.series] & ~placement.stray
    kept = replace(placement, origins=placement.origins[alive], steps=placement.steps[keep])
    return rows.where(keep), kept


def _end_of_readings(rows: Rows) -> pd.Index:
    """When the first of the well-filled variables ends. Later rows hold what is known ahead."""
    present = ~np.isnan(rows.values)
    if present.all():
        return rows.times[[int(rows.times.argmax())]]
    counts = present.sum(axis=0)
    return rows.last_times(np.flatnonzero(2 * counts > counts.max()).tolist()).sort_values()[:1]


def _refuse_far_rows(
    rows: Rows, places: Ints, gaps: Ints, frequency: Frequency, absent: str | None
) -> None:
    """Refuse a mistyped year, which would stretch the grid over a long run of nothing."""
    if not len(gaps):
        return
    series, at = rows.series[places], int(np.argmax(gaps))
    own = series == series[at]
    before, after = int(own[: at + 1].sum()), int(own[at + 1 :].sum())
    rest = int(gaps[own[1:]].sum() - gaps[at])
    lonely = min(before, after) <= max(1, (before + after) // 100) and before + after >= 10
    far, near = (at, at + 1) if before <= after else (at + 1, at)
    very_far = gaps[at] > max(3 * rest, 1000) and (lonely or gaps[at] > 1_000_000)
    alone = min(before, after) == 1 and lonely and gaps[at] > 10 and rest < 1.5 * (before + after)
    # Statistics often give one early year for comparison.
    may_be_real = frequency.step.unit == "month" and not very_far
    if may_be_real and absent == "missing":
        return
    if alone and not very_far and frequency.dated:  # then it must be half a year outside the table
        time, others = rows.times[places[far]], rows.times[np.delete(places, far)]
        very_far = max(others.min() - time, time - others.max()) > pd.Timedelta(days=180)
    if very_far:
        cure = "Correct or remove it" + (", or give --until." if far > near else ".")
        if may_be_real:
            cure += " If it is right, give --absent missing to keep it and the gap."
        raise InputError(
            f"{rows.name(places[far])} is {gaps[at]:,} steps of {frequency} away from the next "
            f"row, {moment(rows.times[places[near]])}. {cure}"
        )


def count_without_zeros(rows: Rows) -> str | None:
    """A variable that looks like a count which is only written down when it is above zero."""
    for name, column in zip(rows.variables, rows.values.T, strict=True):
        if (column[:1000] % 1 > 0).any():
            continue
        lowest = np.fmin.reduce(column)
        if lowest > 0 and (lowest <= 5 or vocabulary.mentions(name, vocabulary.SALES)):
            return name
    return None


def ask_about_absent_rows(rows: Rows, placement: Placement) -> None:
    absent = int((placement.gaps - 1).sum())
    holidays = 0.06 if placement.frequency.calendar else 0.02
    if absent >= 3 and 1 - placement.fill > holidays and (name := count_without_zeros(rows)):
        raise InputError(
            f"{quoted(name)} looks like a count, but it is never 0 and {counted(absent, 'step')} "
            "have no row. Give --absent zero if no row means none, or --absent missing if it "
            "means unknown."
        )


def check_frequency(sheet: Sheet) -> None:
    flag, trained = sheet.options.freq, sheet.remembered.freq
    if flag and trained and not Frequency(trained).is_called(flag):
        raise InputError(
            f"The model's frequency is {trained}, not --freq {flag}. Leave the flag out, or "
            "train a model on this table."
        )


def place_rows(sheet: Sheet, rows: Rows, absent: str | None) -> tuple[Rows, Placement]:
    """Without the empty rows of closed steps."""
    frequency = sheet.frequency
    sparse = not frequency and (absent is not None or count_without_zeros(rows) is not None)
    filled, local = filled_rows(rows.values), clock_times(rows.times)
    if frequency is None:
        placement = place(rows.times, rows.series, None, sparse=sparse)
        if absent == "zero" or not filled.any():
            return rows, placement
        frequency = with_opening_hours(placement.frequency, local[filled], strict=False)
        if frequency == placement.frequency:
            return rows, placement
        sheet.notes.append(
            f"The rows keep to the calendar {frequency}, so other times are taken as closed and "
            f"get no forecast. To forecast them too, give --freq {frequency.all_week}."
        )
    if isinstance(frequency.calendar, OpeningHours) and filled.any():
        rows = rows.where(filled | frequency.calendar.is_open(local))
    placement = place(rows.times, rows.series, frequency, sparse=sparse)
    if sheet.remembered.freq and sheet.options.freq is None:
        refuse_coarser(placement.gaps, placement.frequency, sparse=absent == "zero")
    return rows, placement


def without_stopped(
    rows: Rows, frequency: Frequency, keep: Collection[str]
) -> tuple[Rows, dict[str, str]]:
    """Leave out the variables that are empty, or that ended long before the others."""
    present = ~np.isnan(rows.values)
    if present.all() or not present.any():
        return rows, {}
    empty = np.flatnonzero(~present.any(axis=0)).tolist()
    if asked := [rows.variables[place] for place in empty if rows.variables[place] in keep]:
        raise InputError(
            f"Column {quoted(asked[0])} is empty. Leave it out of --targets and --known."
        )
    reasons = dict.fromkeys(empty, "is empty")
    judged = [at for at, name in enumerate(rows.variables) if name not in keep and at not in empty]
    if judged:
        ends = rows.last_times(judged)
        reach = frequency.nearest_steps(rows.times[[int(rows.times.argmin())]], ends)
        usual = np.sort(reach)[len(reach) // 2]
        for at in np.flatnonzero(usual - reach > np.clip(usual // 4, 48, 1000)):
            reasons[judged[at]] = f"stopped at {moment(ends[int(at)])}"
    if not reasons:
        return rows, {}
    names = [name for place, name in enumerate(rows.variables) if place not in reasons]
    ignored = {rows.variables[place]: why for place, why in sorted(reasons.items())}
    return replace(rows, values=np.delete(rows.values, list(reasons), 1), variables=names), ignored
