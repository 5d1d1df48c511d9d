"""The rules that turn rows into regular series, for a table and for a request alike."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.time import clock
from cvaformer.data.wording import moment, quoted


@dataclass(frozen=True)
class Rows:
    times: pd.Index  # (row,)
    series: Ints  # (row,) places in `ids`; every id has a row
    values: Floats  # (row, variable)
    variables: Sequence[str]
    ids: Sequence[str] | None

    def where(self, keep: Bools) -> Self:
        if keep.all():
            return self
        present, series = np.unique(self.series[keep], return_inverse=True)
        ids = self.ids and self.ids_of(present)
        return type(self)(self.times[keep], series, self.values[keep], self.variables, ids)

    def ids_of(self, series: Bools | Ints) -> list[str]:
        return np.array(self.ids, object)[series].tolist() if self.ids else []

    def last_times(self, variables: Sequence[int]) -> pd.Index:
        """The time of the latest value of each of these variables, which must have one."""
        instants, empty = clock.instants(self.times), np.isnan(self.values)
        never = instants.min() - 1
        lasts = [np.where(empty[:, at], never, instants).argmax() for at in variables]
        return self.times[np.array(lasts)]

    def name(self, row: int) -> str:
        """The row's time and id, for a message."""
        time = moment(self.times[row])
        return time if self.ids is None else f"{time} of id {quoted(self.ids[self.series[row]])}"


def filled_rows(values: Floats) -> Bools:
    """Which rows have any value. The first variable settles most of them."""
    filled: Bools = ~np.isnan(values[:, 0])
    filled[~filled] = ~np.isnan(values[~filled]).all(axis=1)
    return filled


def in_order(rows: Rows, cure: str) -> Rows:
    """One row for each series and time. Rows that repeat a time must not disagree."""
    instants = clock.instants(rows.times)
    next_series = np.diff(rows.series)
    if ((next_series > 0) | ((next_series == 0) & (np.diff(instants) > 0))).all():
        return rows
    order = np.lexsort((instants, rows.series))
    values = rows.values.take(order, 0)
    rows = replace(rows, times=rows.times[order], series=rows.series[order], values=values)
    is_new = np.append(True, (np.diff(instants[order]) != 0) | (np.diff(rows.series) != 0))
    if is_new.all():
        return rows

    repeated = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
    starts = np.flatnonzero(is_new[repeated])
    lows = np.fmin.reduceat(rows.values[repeated], starts)
    highs = np.fmax.reduceat(rows.values[repeated], starts)
    for group, variable in np.argwhere(lows < highs)[:1].tolist():
        raise InputError(
            f"{rows.name(int(repeated[starts[group]]))} has two different values of "
            f"{quoted(rows.variables[variable])}: {lows[group, variable]:.10g} and "
            f"{highs[group, variable]:.10g}. {cure}"
        )
    rows.values[repeated[starts]] = lows
    return rows.where(is_new)


def mask_sentinels(values: Floats, variables: Sequence[str], missing: Sequence[str]) -> None:
    """Set to NaN, in (row, variable) values, what `missing` lists: "-200", or "wind=999"."""
    for entry in missing:
        column, _, text = entry.rpartition("=")
        with suppress(ValueError):  # words are dealt with where text becomes numbers
            if not column or column in variables:
                cells = values[:, variables.index(column)] if column else values
                cells[cells == float(text.replace(",", "."))] = np.nan


def value_spans(values: Floats, bounds: Ints) -> tuple[Ints, Ints]:
    """(series,) the first and the last row with a value; with none, the series' first row twice.

    A series runs between them. Given its targets alone, the last is where a history ends.
    """
    rows = filled_rows(values).nonzero()[0]
    edges = rows.searchsorted(bounds)
    some = edges[1:] > edges[:-1]
    first, last = bounds[:-1].copy(), bounds[:-1].copy()
    first[some], last[some] = rows[edges[:-1][some]], rows[edges[1:][some] - 1]
    return first, last


def fill_grid(values: Floats, places: Ints, length: int, zeros: Bools | slice | None) -> Floats:
    """(step, variable) with the rows at `places`. Any other step is missing, or 0 among `zeros`."""
    grid = np.full((length, values.shape[1]), np.nan)
    if zeros is not None:
        grid[zeros] = 0
    grid[places] = values
    return grid
