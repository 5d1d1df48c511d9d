"""One history and its known future as a window, by the rules that a table's rows follow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import local_clock
from cvaformer.data.options import TableOptions
from cvaformer.data.series import Rows, fill_grid, in_order, mask_sentinels, value_spans
from cvaformer.data.time.stamps import Anchor
from cvaformer.data.windows import Windows, derived_columns


class Block(NamedTuple):
    """Rows by their steps from the history's last row. A range is a run of undated rows."""

    values: Floats  # (variable, row)
    steps: Ints | range


class HistoryCutter:
    def __init__(self, layout: Layout, options: TableOptions) -> None:
        """`options` are the training table's, so that a history's rows mean what its rows did."""
        self._whole, self._layout, self._options = layout, layout.given, options
        self.known = layout.given.columns[layout.given.known_part]

        # Most histories in any hour end at the same few times, and the calendar is slow.
        @lru_cache(maxsize=256)
        def clock_at(anchor: Anchor | None, steps: int) -> Floats:
            return local_clock(layout, pd.Index([anchor.end if anchor else 0]), steps)

        self._clock = clock_at

    def cut(
        self, history: Block, future: Block | None, anchor: Anchor | None, steps: int
    ) -> tuple[Windows, Anchor | None, int]:
        """The window, the time of its last row, and the steps from there to the history's last."""
        layout = self._layout
        values, offsets = history = self._tidy(history, layout.columns, anchor)
        end = last = _value_span(values[: len(layout.targets)], offsets)[1] if anchor else 0
        ahead = _take(Block(values[len(values) - len(self.known) :], offsets), end + 1, steps)
        if future is not None:
            # Rows with no known value cannot be forecast. Before an undated future they are gaps.
            if isinstance(future.steps, range) and end and np.isnan(ahead[:, :-end]).any():
                end, ahead = 0, np.full_like(ahead, np.nan)
            given = _take(self._tidy(future, self.known, anchor), end + 1, steps)
            np.copyto(ahead, given, where=~np.isnan(given))
        first, zeros = end + 1 - layout.lookback, None
        if self._options.absent == "zero" and not isinstance(offsets, range):
            zeros = slice(max(_value_span(values, offsets)[0] - first, 0), max(last + 1 - first, 0))
        past = _take(history, first, layout.lookback, zeros)
        anchor = anchor and anchor.moved(end)
        ends = np.array([anchor and anchor.end], object)
        return Windows(past[None], ahead[None], self._clock(anchor, steps), ends), anchor, -end

    def with_derived(self, window: Windows, static: Mapping[str, Floats]) -> Windows:
        """What `cut` gave, with the holidays and each of `static`, which is (1,)."""
        whole, given = self._whole, self._layout
        if whole is given:
            return window
        values = np.full((1, len(whole.columns), window.clock.shape[1]), np.nan)
        columns = [whole.position[name] for name in given.columns]
        values[:, columns, : whole.lookback] = window.past
        values[:, columns[given.known_part], whole.lookback :] = window.future
        first = np.isnan(window.past).all(axis=(0, 1)).argmin()
        for column, own in derived_columns(whole, window.clock[:, first:], static).items():
            values[:, column, first:] = own
        past, future = np.split(values, [whole.lookback], axis=-1)
        return replace(window, past=past, future=future[:, whole.known_part])

    def _tidy(self, block: Block, variables: Sequence[str], anchor: Anchor | None) -> Block:
        """Oldest first, with each time once and no sentinels."""
        values, steps = block
        mask_sentinels(values.T, variables, self._options.missing or ())
        if anchor is None or isinstance(steps, range):
            return block
        order = steps.argsort(kind="stable")
        ordered = steps[order]
        if (ordered[1:] > ordered[:-1]).all():  # which spares working out the times
            return Block(values.take(order, axis=1), ordered)
        rows = Rows(anchor.times(steps), np.zeros_like(steps), values.T, variables, None)
        rows = in_order(rows, "Send each time once, with a timezone if clocks went back.")
        return Block(rows.values.T, np.unique(steps))


def _value_span(values: Floats, steps: Ints | range) -> tuple[int, int]:
    """The steps of the first and the last row that have a value; the last row's if none has."""
    if not (math.isnan(values[0, 0]) or math.isnan(values[0, -1])):  # as in most histories
        return int(steps[0]), int(steps[-1])
    first, last = value_spans(values.T, np.array([0, len(steps)]))
    return (0, 0) if np.isnan(values).all() else (int(steps[first[0]]), int(steps[last[0]]))


def _take(block: Block, first: int, length: int, zeros: slice | None = None) -> Floats:
    """(variable, step) from step `first` on, with NaN where nothing is known."""
    values, steps = block
    if not isinstance(steps, range):
        rows = slice(*steps.searchsorted([first, first + length]))
        return fill_grid(values[:, rows].T, steps[rows] - first, length, zeros).T.copy()
    taken = np.full((len(values), length), np.nan)
    start, stop = max(first, steps.start), min(first + length, steps.stop)
    if start < stop:
        taken[:, start - first : stop - first] = values[:, start - steps.start : stop - steps.start]
    return taken
