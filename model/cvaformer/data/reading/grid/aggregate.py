"""Combine the rows in each step, for transactions, uneven logs and readings that are too fine."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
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
_STRAY = 0.05  # of a usual period's rows: so few beyond the others are late returns or tests
_SAMPLE = 200_000


def combine_rows(
    sheet: Sheet, rows: Rows, rules: list[str], drivers: list[str]
) -> tuple[Rows, Frequency, bool]:
    """A row for every step of each series, the frequency, and whether no row means none.

    `rules` has one for each variable, and `drivers` are those that are known ahead.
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
    series = np.arange(len(first)).repeat(lengths)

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
        elif events and rows.variables[at] in drivers:  # a gap would say that nothing was sold
            own = pd.Series(values[:, at]).groupby(series).ffill()
            values[:, at] = own.where(number <= ends[-1])
        elif rule == "sum" and reading_step:
            spans = np.diff(periods.start(np.arange(number.min(), number.max() + 2)))
            usual = counts / spans[number - number.min()]
            # Each series has its own pace, and a Saturday may have shorter hours.
            like = [series, number % _season(frequency, int(lengths.max()))]
            rates = pd.Series(np.where(counts > 0, usual, np.nan))
            short = np.asarray(rates < _COMPLETE * rates.groupby(like).transform("median"))
            values[short, at], thin = np.nan, max(thin, int(short.sum()))
        if rule == "sum" or (reading_step and rule not in ("first", "max")):
            left_out |= _incomplete_edges(periods, numbers[known], places[known])
    for start, stop in sorted(left_out):
        # What is known ahead goes on beyond the last period, and stays.
        cut = (np.array(ends) <= stop) | (start == number.min())
        values[np.ix_((start <= number) & (number <= stop), cut)] = np.nan
        named = " to ".join(map(moment, periods.times(np.unique([start, stop]))))
        sheet.notes.append(f"Left out the period of {named}, which the rows do not cover in whole.")
    if left_out and np.isnan(values).all():
        raise InputError(
            f"The rows cover no step of {frequency} in whole. Give more rows, or a shorter --freq."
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


def _season(frequency: Frequency, count: int) -> int:
    """How many periods apart like ones are, among `count` of them."""
    seasons = [season for season in frequency.seasons if 5 * season < count]
    return max(seasons, default=1) if frequency.length <= clock.DAY else 1


def _incomplete_edges(periods: Periods, numbers: Ints, places: Ints) -> set[tuple[int, int]]:
    """The first and last number of the periods at either end that the rows do not cover."""
    lowest, found = int(numbers.min()), set()
    counts = np.bincount(numbers - lowest)
    used, season = np.flatnonzero(counts), _season(periods.frequency, len(counts))
    by_day = periods.frequency.length <= clock.DAY
    # Finished totals have one time in each period, which says nothing of how far they reach.
    sample = slice(None, None, 1 + len(places) // _SAMPLE)
    spread = len(pd.unique(places[sample])) > len(pd.unique(numbers[sample]))
    for inward in (1, -1):
        order = used[::inward]
        strays = np.cumsum(counts[order]) < _STRAY * np.median(counts[order[: 3 * _PEERS]])
        edge = int(order[strays.sum()])
        peers = np.intersect1d(edge + inward * season * np.arange(1, _PEERS + 1), order[:-1])
        peers = order[-1:] if len(order) == 2 and edge != order[-1] else peers
        cut = few = False
        if len(peers):
            near = np.abs(numbers - (lowest + edge)) <= season * _PEERS
            beyond = _beyond(periods, numbers[near], places[near], lowest + edge, inward)
            beyond = beyond[lowest + peers]
            usually = (beyond > 0).mean() >= (0.9 if by_day else 0.6)
            cut = spread and usually and beyond.mean() > 0.02
            # Dates alone do not show when a day's export was made, but the number of rows does.
            usual = np.median(counts[peers])
            few = bool(counts[edge] < min(0.75 * counts[peers].min(), usual - 3 * np.sqrt(usual)))
        if cut or few or strays.any():
            ends = lowest + int(order[0]), lowest + edge - (0 if cut or few else inward)
            found.add((min(ends), max(ends)))
    return found


def _beyond(periods: Periods, numbers: Ints, places: Ints, edge: int, inward: int) -> pd.Series:
    """By period, the share of its rows that lie further out in it than any in `edge` does."""
    sides = periods.start(np.arange(numbers.min(), numbers.max() + 1) + (inward < 0))
    margins = np.abs(places - sides[numbers - numbers.min()])
    reach = margins[numbers == edge].min()
    if periods.frequency.dated and periods.frequency.length > 7 * clock.DAY:
        # A month that ends on a closed weekend is whole on the Friday.
        is_open = np.bincount(places // clock.DAY % 7, minlength=7) > 0
        day = sides[edge - numbers.min()] // clock.DAY - (inward < 0)
        closed = int(is_open[(day + inward * np.arange(7)) % 7].argmax())
        reach -= closed * clock.DAY
    return pd.Series(margins < 0.9 * reach).groupby(numbers).mean()  # months differ by a tenth
