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

    @property
    def filled(self) -> Bools:
        return filled_rows(self.values)

    def where(self, keep: Bools) -> Self:
        if keep.all():
            return self
        present, series = np.unique(self.series[keep], return_inverse=True)
        ids = None if self.ids is None else np.array(self.ids, object)[present].tolist()
        return replace(
            self, times=self.times[keep], series=series, values=self.values[keep], ids=ids
        )

    def last_times(self, variables: Sequence[int]) -> pd.Index:
        """The time of the latest value of each of these variables, which must have one."""
        instants = clock.instants(self.times)
        never = instants.min() - 1
        lasts = [
            np.where(np.isnan(self.values[:, at]), never, instants).argmax() for at in variables
        ]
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
    rows = replace(
        rows, times=rows.times[order], series=rows.series[order], values=rows.values.take(order, 0)
    )
    is_new = np.append(True, (np.diff(instants[order]) != 0) | (np.diff(rows.series) != 0))
    if is_new.all():
        return rows

    repeated = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
    starts = np.flatnonzero(is_new[repeated])
    lows = np.fmin.reduceat(rows.values[repeated], starts)
    highs = np.fmax.reduceat(rows.values[repeated], starts)
    for group, variable in np.argwhere(lows < highs)[:1]:
        raise InputError(
            f"{rows.name(repeated[starts[group]])} has two different values of "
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
