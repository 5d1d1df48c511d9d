"""Lay placed rows out as regular series, with a row for every step."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells import vocabulary
from cvaformer.data.series import Rows
from cvaformer.data.table import Table
from cvaformer.data.time import clock
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.spacing import Placement
from cvaformer.data.wording import counted, listed, moment, quoted

_MOST_ABSENT_CELLS = 200_000_000


@dataclass(frozen=True)
class _Spans:
    """For each series: the steps of its first and last values, and the longest gap between."""

    first: Ints
    last: Ints
    longest_gap: Ints


def lay_out(
    rows: Rows, placement: Placement, absent: Literal["zero", "missing"] | None, notes: list[str]
) -> Table:
    """Each series runs from its first value to its last; every series must have one."""
    frequency, origins = placement.frequency, placement.origins
    steps, series, filled = placement.steps, rows.series, rows.filled
    _refuse_far_rows(rows, steps, filled, frequency, absent)
    spans = _spans(steps[filled], series[filled])
    last = spans.last
    stale: list[str] = []
    if (frequency.dated and rows.ids) or absent == "zero":
        end = frequency.nearest_steps(origins, _end_of_readings(rows))
        patience = max(frequency.seasons[:1] or (4,)) * (4 if absent == "zero" else 1)
        behind = end - last > np.maximum(patience, 2 * spans.longest_gap)
        stale = np.array(rows.ids, object)[behind].tolist() if rows.ids else []
        # Days without sales come after an item's last row as well as between its rows.
        last = np.maximum(last, end) if absent == "zero" else last

    lengths = last - spans.first + 1
    if (lengths.sum(dtype=float) - len(steps)) * len(rows.variables) > _MOST_ABSENT_CELLS:
        raise InputError(
            f"At the frequency {frequency}, {counted(len(steps), 'row')} would spread over "
            f"{lengths.sum(dtype=float):,.0f} steps. Check the times and --freq."
        )
    bounds = np.append(0, np.cumsum(lengths))
    owner = np.repeat(np.arange(len(lengths)), lengths)
    grid_steps = np.arange(bounds[-1]) - (bounds[:-1] - spans.first)[owner]
    inside = (steps >= spans.first[series]) & (steps <= last[series])
    places = ((bounds[:-1] - spans.first)[series] + steps)[inside]

    if inside.all() and len(places) == bounds[-1]:
        values = np.ascontiguousarray(rows.values)
    else:
        values = np.full((bounds[-1], len(rows.variables)), np.nan)
        if absent == "zero":
            values[grid_steps <= end[owner]] = 0
        values[places] = rows.values[inside]

    if trimmed := int((~inside).sum()):
        notes.append(f"Left out {counted(trimmed, 'row')} with no values at the start or end.")
    if gaps := int(bounds[-1]) - len(places):
        meaning = absent or "missing (--absent zero reads them as 0)"
        notes.append(f"Read {counted(gaps, 'step')} with no row as {meaning}.")
    if rows.ids is None and spans.longest_gap[0] > max(30, gaps // 2):
        after = np.flatnonzero(filled)[np.argmax(np.diff(steps[filled])) + 1]
        notes.append(
            f"{spans.longest_gap[0] - 1:,} steps in a row have no value, up to "
            f"{rows.name(after)}. Check the year if that is a surprise."
        )
    if stale:
        notes.append(
            f"{counted(len(stale), 'id')} stopped long before the table's end: {listed(stale)}."
        )
    return Table(
        variables=tuple(rows.variables),
        values=values,
        times=frequency.shift(origins[owner], grid_steps),
        bounds=bounds,
        ids=None if rows.ids is None else tuple(rows.ids),
        frequency=frequency,
        stale=tuple(stale),
        absent_steps=gaps,
    )


def without_strays(rows: Rows, placement: Placement, notes: list[str]) -> tuple[Rows, Placement]:
    """Leave out the rows that are off the grid, and the series that then have no values."""
    if placement.moved:
        notes.append(
            f"Moved {counted(placement.moved, 'time')} to the nearest {placement.frequency} step."
        )
    if placement.stray.any():
        notes.append(
            f"Left out {counted(int(placement.stray.sum()), 'row')} between {placement.frequency} "
            f"steps (first: {rows.name(int(np.argmax(placement.stray)))})."
        )
    alive = np.bincount(rows.series, rows.filled & ~placement.stray) > 0
    if not alive.any():
        raise InputError(f"The table has no values of {listed(rows.variables)}. Check --missing.")
    if rows.ids and not alive.all():
        empty = np.array(rows.ids, object)[~alive].tolist()
        notes.append(f"Left out {counted(len(empty), 'id')} with no values: {listed(empty)}.")
    keep = alive[rows.series] & ~placement.stray
    kept = replace(placement, origins=placement.origins[alive], steps=placement.steps[keep])
    return rows.where(keep), kept


def _spans(steps: Ints, series: Ints) -> _Spans:
    is_first = np.diff(series, prepend=-1) != 0
    firsts = np.flatnonzero(is_first)
    gaps = np.where(is_first, 1, np.diff(steps, prepend=0))
    return _Spans(
        steps[firsts], np.maximum.reduceat(steps, firsts), np.maximum.reduceat(gaps, firsts)
    )


def _end_of_readings(rows: Rows) -> pd.Index:
    """When the first of the well-filled variables ends. Later rows hold what is known ahead."""
    present = ~np.isnan(rows.values)
    if present.all():
        return rows.times[[int(np.argmax(clock.instants(rows.times)))]]
    counts = present.sum(axis=0)
    return rows.last_times(np.flatnonzero(2 * counts > counts.max()).tolist()).sort_values()[:1]


def _refuse_far_rows(
    rows: Rows, steps: Ints, filled: Bools, frequency: Frequency, absent: str | None
) -> None:
    """Refuse a mistyped year, which would stretch the grid over a long run of nothing."""
    places = np.flatnonzero(filled)
    steps, series = steps[places], rows.series[places]
    gaps = np.diff(steps) * (np.diff(series) == 0)
    if not len(gaps):
        return
    at = int(np.argmax(gaps))
    before = int((series[: at + 1] == series[at]).sum())
    after = int((series[at + 1 :] == series[at]).sum())
    rest = int(gaps[series[1:] == series[at]].sum() - gaps[at])
    lonely = min(before, after) <= max(1, (before + after) // 100) and before + after >= 10
    far, near = (at, at + 1) if before <= after else (at + 1, at)
    very_far = gaps[at] > max(3 * rest, 1000) and (lonely or gaps[at] > 1_000_000)
    alone = min(before, after) == 1 and lonely and gaps[at] > 10 and rest < 1.5 * (before + after)
    # Statistics often give one early year for comparison.
    may_be_real = frequency.step.unit == "month" and not very_far
    if may_be_real and absent == "missing":
        return
    if very_far or (alone and _is_months_outside(rows.times[places], far)):
        cure = "Correct or remove it" + (", or give --until." if far > near else ".")
        if may_be_real:
            cure += " If it is right, give --absent missing to keep it and the gap."
        raise InputError(
            f"{rows.name(places[far])} is {gaps[at]:,} steps of {frequency} away from the next "
            f"row, {moment(rows.times[places[near]])}. {cure}"
        )


def _is_months_outside(times: pd.Index, row: int) -> bool:
    """Whether the row lies half a year or more outside the span of all the others."""
    instants = clock.instants(times)
    others = np.delete(instants, row)
    distance = max(others.min() - instants[row], instants[row] - others.max())
    return isinstance(times, pd.DatetimeIndex) and bool(distance > 180 * clock.DAY)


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
    holidays = 0.06 if placement.frequency.step.unit == "business day" else 0.02
    if absent >= 3 and 1 - placement.fill > holidays and (name := count_without_zeros(rows)):
        raise InputError(
            f"{quoted(name)} looks like a count, but it is never 0 and {counted(absent, 'step')} "
            "have no row. Give --absent zero if no row means none, or --absent missing if it "
            "means unknown."
        )
