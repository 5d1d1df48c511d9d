"""A request's history and future as one window, laid out as a table's would be."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import local_clock
from cvaformer.data.options import TableOptions
from cvaformer.data.series import mask_sentinels
from cvaformer.data.time.clock import find_zone
from cvaformer.data.time.stamps import Anchor, anchor_at, anchor_rows
from cvaformer.data.windows import Windows
from cvaformer.data.wording import counted, listed, quoted


class RequestWindow(NamedTuple):
    window: Windows
    anchor: Anchor | None  # of the window's last row; None if the request has no times
    warnings: list[str]


class WindowBuilder:
    def __init__(self, layout: Layout, options: TableOptions) -> None:
        """`options` are the training table's, so that a request's rows mean what its rows did."""
        self._layout, self._sentinels = layout, options.missing or ()
        self._absent_is_zero = options.absent == "zero"
        self._known = layout.columns[len(layout.columns) - len(layout.known) :]

        # Most requests in any hour end at the same few times, and the calendar is slow.
        @lru_cache(maxsize=256)
        def clock(anchor: Anchor | None, steps: int) -> Floats:
            return local_clock(layout, pd.Index([anchor.end if anchor else 0]), steps)

        self._clock = clock

    def build(self, request: ForecastRequest, horizon: int) -> RequestWindow:
        layout = self._layout
        steps = layout.steps_for(horizon)
        values = _as_array(request.history, layout.columns, "history")
        mask_sentinels(values.T, layout.columns, self._sentinels)
        anchor, offsets = self._date(request, values.shape[1])
        # A dated history ends at its last target value, as a table's does.
        late = _steps_without_targets(values[: len(layout.targets)], offsets) if anchor else 0
        if anchor and offsets is not None:
            span = range(1 - layout.lookback - late, min(steps - late, 0) + 1)
            gathered = anchor.gather(offsets, values.T, layout.columns, span).T
            if self._absent_is_zero:
                gathered[:, _absent_rows(values, offsets, span[: layout.lookback])] = 0
            values = gathered
            length = layout.lookback
        else:
            length = values.shape[1] - late
        anchor = anchor and anchor.moved(-late)

        past = np.full((1, len(values), layout.lookback), np.nan)
        past[0, :, -length:] = values[:, max(length - layout.lookback, 0) : length]
        future = np.full((1, len(self._known), steps), np.nan)
        warnings = []
        if late:
            after = values[len(values) - len(self._known) :, length : length + steps]
            future[0, :, : after.shape[1]] = after
            warnings.append(
                f"The history's last {counted(late, 'step')} had no target value, "
                "so the forecast starts that much earlier."
            )
        if request.future or request.future_timestamps:
            given = self._future(request, anchor, horizon, late)[:, :steps]
            np.copyto(future[0, :, : given.shape[1]], given, where=~np.isnan(given))
        return RequestWindow(Windows(past, future, self._clock(anchor, steps)), anchor, warnings)

    def _date(self, request: ForecastRequest, rows: int) -> tuple[Anchor | None, Ints | None]:
        """The time of the last row; and each row's steps from it, if each is dated."""
        calendar = (self._layout.grid, request.timezone, self._layout.timezone)
        if request.timezone:
            find_zone(request.timezone)  # a misspelt zone is refused even where none is needed
        if request.timestamps is None:
            return (None if request.end is None else anchor_at(request.end, *calendar)), None
        if request.end is not None:
            raise InputError("Give end or timestamps, not both.")
        _check_count("timestamps", len(request.timestamps), "history", rows)
        return anchor_rows(request.timestamps, *calendar, sparse=self._absent_is_zero)

    def _future(
        self, request: ForecastRequest, anchor: Anchor | None, horizon: int, late: int
    ) -> Floats:
        """(known, step) from the forecast's first step on."""
        if not self._known:
            raise InputError("This model has no known variables. Leave future out.")
        values = _as_array(request.future or {}, self._known, "future")
        mask_sentinels(values.T, self._known, self._sentinels)
        if request.future_timestamps is None:
            if late:
                raise InputError(
                    "history ends in rows with no target value, so it is unclear where future "
                    "starts. Send future_timestamps, or leave those rows out."
                )
            if values.shape[1] != horizon:
                raise InputError(
                    f"future has {counted(values.shape[1], 'row')}, and the horizon is {horizon}. "
                    "Give one value for each step, or date them in future_timestamps."
                )
            return values
        if anchor is None:
            raise InputError("future_timestamps needs a dated history. Send end or timestamps.")
        _check_count("future_timestamps", len(request.future_timestamps), "future", values.shape[1])
        offsets = anchor.offsets(request.future_timestamps)
        span = range(1, self._layout.steps_for(horizon) + 1)
        return anchor.gather(offsets, values.T, self._known, span).T


def _as_array(
    columns: Mapping[str, Sequence[float | None]], names: Sequence[str], field: str
) -> Floats:
    """(variable, row) in the order of `names`, with NaN for null."""
    ordered = [columns[name] for name in names if name in columns]
    if not len(ordered) == len(names) == len(columns):
        raise InputError(_name_mismatch(list(columns), names, field))
    rows = len(ordered[0])
    for name, column in zip(names, ordered, strict=True):
        if len(column) != rows:
            raise InputError(
                f"{field} has {counted(rows, 'value')} of {quoted(names[0])} but {len(column):,} "
                f"of {quoted(name)}. Give equal lengths, with null for a missing value."
            )
    if not rows:
        raise InputError(f"{field} has no rows. Send at least one value of each variable.")
    return np.array(ordered, np.float64)


def _name_mismatch(given: Sequence[str], expected: Sequence[str], field: str) -> str:
    unknown, absent = sorted({*given} - {*expected}), sorted({*expected} - {*given})
    problems = [f"has the unknown {listed(unknown, 3)}"] if unknown else []
    problems += [f"lacks {listed(absent, 3)}"] if absent else []
    return f"{field} {' and '.join(problems)}. This model expects exactly {listed(expected)}."


def _check_count(field: str, count: int, other: str, rows: int) -> None:
    if count != rows:
        raise InputError(
            f"{field} has {counted(count, 'time')}, and {other} has {counted(rows, 'row')}. "
            "Give the time of every row."
        )


def _absent_rows(values: Floats, offsets: Ints, span: range) -> Ints:
    """Places in the span that have no row. A series starts at its first row with a value."""
    steps = np.arange(span.start, span.stop)
    first = offsets[~np.isnan(values).all(axis=0)].min(initial=0)
    return np.flatnonzero((steps > first) & ~np.isin(steps, offsets))


def _steps_without_targets(targets: Floats, offsets: Ints | None) -> int:
    """Steps from the last row with a target value to the last row; 0 if no row has one."""
    if offsets is None and not np.isnan(targets[0, -1]):
        return 0
    if offsets is None:
        offsets = np.arange(1 - targets.shape[1], 1)
    filled = offsets[~np.isnan(targets).all(axis=0)]
    return -int(filled.max()) if len(filled) else 0
