"""Combine the rows in each step, for transactions, uneven logs and readings that are too fine."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.grid.layout import count_without_zeros
from cvaformer.data.series import Rows, filled_rows
from cvaformer.data.time import clock
from cvaformer.data.time.calendars import OpeningHours
from cvaformer.data.time.find_calendar import with_opening_hours
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.periods import Periods
from cvaformer.data.time.spacing import place
from cvaformer.data.wording import counted, moment

_PEERS = 12  # periods that one at the table's edge is compared with
_COMPLETE = 0.9  # of a step's readings, for their sum to stand
_SAMPLE = 200_000


def combine_rows(sheet: Sheet, rows: Rows, rules: list[str]) -> tuple[Rows, Frequency, bool]:
    """A row for every step of each series, the frequency, and whether no row means none.

    `rules` has one for each variable.
    """
    frequency = sheet.frequency or _own_frequency(rows)
    periods = Periods(frequency, rows.times)
    places = periods.places(rows.times)
    numbers = periods.number(places)
    absent = sheet.options.absent or sheet.remembered.absent
    reading_step = None if absent == "zero" else _reading_step(rows, places, frequency)
    events = absent == "zero" or (absent is None and reading_step is None)

    first = np.full(rows.series.max() + 1, numbers.max())
    np.minimum.at(first, rows.series, numbers)
    lengths = numbers.max() + 1 - first
    sheet.check_grid(int(lengths.sum(dtype=float)), len(numbers), len(rules), frequency)
    offsets = np.cumsum(lengths) - lengths - first
    keys, size = offsets[rows.series] + numbers, int(lengths.sum())
    number = np.arange(size) - offsets.repeat(lengths)  # of each combined row's period

    values, ends, left_out, thin = np.empty((size, len(rules))), [], set(), 0
    for at, rule in enumerate(rules):
        column = rows.values[:, at]
        known: Bools | slice = ~np.isnan(column) if np.isnan(column).any() else slice(None)
        counts = np.bincount(keys[known], minlength=size)
        values[:, at] = _combined(rule, keys[known], column[known], places[known], counts)
        ends.append(number[counts > 0].max(initial=number.min()))
        if not counts.any():
            continue
        if rule == "sum" and events:
            values[(counts == 0) & (number <= ends[-1]), at] = 0
        elif rule == "sum" and reading_step:
            spans = np.diff(periods.start(np.arange(number.min(), number.max() + 2)))
            usual = counts / spans[number - number.min()]
            short = (counts > 0) & (usual < _COMPLETE * np.median(usual[counts > 0]))
            values[short, at], thin = np.nan, max(thin, int(short.sum()))
        if rule == "sum" or (reading_step and rule not in ("first", "max")):
            left_out |= _incomplete_edges(periods, numbers[known], places[known])
    for edge in sorted(left_out):
        # What is known ahead goes on beyond the last period, and stays.
        cut = (np.array(ends) <= edge) | (edge == number.min())
        values[np.ix_(number == edge, cut)] = np.nan
        sheet.notes.append(
            f"Left out the period of {moment(periods.times(np.array([edge]))[0])}, which the rows "
            "do not cover in whole."
        )
    if thin > len(left_out) * len(first):
        sheet.notes.append(
            f"Read {counted(thin, 'sum')} as missing, since over a tenth of their readings are. "
            "If no row means none, give --absent zero."
        )

    every = periods.times(np.arange(number.min(), number.max() + 1))
    used = np.bincount(numbers - number.min(), filled_rows(rows.values), len(every)) > 0
    local = clock.clock_times(every)
    if not sheet.remembered.freq and sheet.options.absent != "zero" and frequency.dated:
        frequency = with_opening_hours(frequency, local[used], strict=True)
    if isinstance(frequency.calendar, OpeningHours):
        used |= frequency.calendar.is_open(local)
    else:
        used[:] = True
    sheet.notes.append(f"Combined {counted(len(keys), 'row')} into steps of {frequency}.")
    series = np.arange(len(first)).repeat(lengths)
    combined = replace(rows, times=every[number - number.min()], series=series, values=values)
    kept = used[number - number.min()] & filled_rows(values)
    return combined.where(kept if kept.any() else ~kept), frequency, events and "sum" in rules


def _own_frequency(rows: Rows) -> Frequency:
    """Without --freq, the rows that share a time are combined."""
    times = rows.times.unique().sort_values()
    return place(times, np.zeros(len(times), np.int64), None, sparse=True).frequency.all_week


def _combined(rule: str, keys: Ints, values: Floats, places: Ints, counts: Ints) -> Floats:
    found = np.full(len(counts), np.nan)
    if rule in ("sum", "mean"):
        sums = np.bincount(keys, values, len(counts))
        np.divide(sums, counts if rule == "mean" else 1, out=found, where=counts > 0)
        return found
    if rule in ("min", "max"):
        (np.fmin if rule == "min" else np.fmax).at(found, keys, values)
        return found
    order = np.argsort(places, kind="stable")[:: -1 if rule == "first" else 1]
    latest = np.zeros(len(counts), np.int64)
    np.maximum.at(latest, keys[order], np.arange(len(order)))
    return np.where(counts > 0, values[order[latest]], np.nan) if len(order) else found


def _reading_step(rows: Rows, places: Ints, frequency: Frequency) -> float | None:
    """The usual time between rows, if they come by the clock. An absent one is then no zero."""
    few = rows.series[: 5 * _SAMPLE] <= rows.series[:_SAMPLE].min() + 20
    series, places = (each[: len(few)][few][:_SAMPLE] for each in (rows.series, places))
    order = np.lexsort((places, series))
    gaps = np.diff(places[order])[np.diff(series[order]) == 0]
    if not len(gaps) or not (step := float(np.median(gaps))) or np.mean(gaps == 0) > 0.02:
        return None
    regular = np.mean(np.abs(gaps - step) <= 0.2 * step)
    daily_counts = step >= clock.DAY and count_without_zeros(rows) is not None
    return step if regular >= (0.98 if daily_counts else 0.7) else None


def _incomplete_edges(periods: Periods, numbers: Ints, places: Ints) -> set[int]:
    """The first or the last period, if like periods have rows at times that it does not reach."""
    lowest, found = int(numbers.min()), set()
    counts = np.bincount(numbers - lowest)
    starts = periods.start(lowest + np.arange(len(counts) + 1))
    seasons = [season for season in periods.frequency.seasons if 5 * season < len(counts)]
    by_day = periods.frequency.length <= clock.DAY
    season = max(seasons, default=1) if by_day else 1
    for edge, inward in ((0, 1), (len(counts) - 1, -1)):
        peers = edge + inward * season * np.arange(1, _PEERS + 1)
        peers = peers[(peers > 0) & (peers < len(counts) - 1)]
        peers = peers[counts[peers] > 0]
        if not len(peers):
            continue
        near = np.abs(numbers - (lowest + edge)) <= season * _PEERS
        own = numbers[near] - lowest
        # How far each row is from the side of its period that faces the table's edge.
        margins = np.abs(places[near] - starts[own + (inward < 0)])
        beyond = pd.Series(margins < margins[own == edge].min()).groupby(own).mean()[peers]
        cut = beyond.mean() > 0.02 and (beyond > 0).mean() >= (0.9 if by_day else 0.6)
        # Dates alone do not show when a day's export was made, but the number of rows does.
        usual = np.median(counts[peers])
        few = counts[edge] < min(0.75 * counts[peers].min(), usual - 3 * np.sqrt(usual))
        if cut or few:
            found.add(lowest + edge)
    return found
