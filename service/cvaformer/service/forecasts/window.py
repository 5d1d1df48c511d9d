"""A request's history and future, checked field by field and cut into one window."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.arrays import Floats
from cvaformer.data.derived import static_values, unknown_attribute
from cvaformer.data.errors import InputError
from cvaformer.data.history import Block, HistoryCutter
from cvaformer.data.layout import Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.time import clock
from cvaformer.data.time.stamps import Anchor, anchor_at, anchor_rows
from cvaformer.data.windows import Windows
from cvaformer.data.wording import counted, listed, quoted
from cvaformer.service.forecasts.parsing import TIMES_GO
from cvaformer.service.forecasts.text import Labels, as_numbers

Numbers = Callable[[str, Sequence[object]], Sequence[object]]


class RequestWindow(NamedTuple):
    window: Windows
    anchor: Anchor | None  # of the window's last row; None if the request has no times
    warnings: list[str]


class WindowBuilder:
    def __init__(self, layout: Layout, options: TableOptions) -> None:
        self._layout, self._sparse = layout, options.absent == "zero"
        self._cutter = HistoryCutter(layout, options)

    def build(self, request: ForecastRequest, horizon: int, labels: Labels) -> RequestWindow:
        steps = self._layout.steps_for(horizon)
        warnings: list[str] = []

        def numbers(name: str, cells: Sequence[object]) -> Sequence[object]:
            return as_numbers(name, cells, labels, name in self._cutter.known, warnings)

        history, anchor = self._history(request, numbers)
        future = self._future(request, anchor, numbers)
        window, anchor, late = self._cutter.cut(history, future, anchor, steps)
        window = self._cutter.with_derived(window, self._static(request, warnings))
        if late:
            warnings.append(
                f"The history's last {counted(late, 'step')} had no target value, "
                "so the forecast starts that much earlier."
            )
        if future and request.future_timestamps is None:
            rows = len(future.steps)
            if not horizon - late <= rows <= horizon:
                raise InputError(
                    f"future has {counted(rows, 'row')}, and the horizon is {horizon}. "
                    "Give one value for each step, or date them in future_timestamps."
                )
            if late + rows > horizon:
                warnings[-1] += f" To reach the end of future, ask for a horizon of {late + rows}."
        return RequestWindow(window, anchor, warnings)

    def _static(self, request: ForecastRequest, warnings: list[str]) -> dict[str, Floats]:
        layout, given, found = self._layout, request.static or {}, {}
        if given.keys() != layout.static.keys():
            raise InputError(f"static must hold exactly {listed([*layout.static]) or 'nothing'}.")
        for name, numbers in layout.static.items():
            values = static_values([given[name]], numbers)
            warnings += [unknown_attribute(name)] if np.isnan(values[0]) else []
            found[name] = np.nan_to_num(values, nan=layout.centres[layout.position[name]])
        return found

    def _history(self, request: ForecastRequest, numbers: Numbers) -> tuple[Block, Anchor | None]:
        """The rows, and the time of the last if they are dated."""
        values = _as_array(request.history, self._layout.given.columns, "history", numbers)
        grid, zone = self._layout.grid, request.timezone or self._layout.timezone
        if request.timezone:
            clock.find_zone(request.timezone)  # refused if misspelt, even where none is needed
        if request.timestamps is None:
            anchor = None if request.end is None else anchor_at(request.end, grid, zone)
            return Block(values, range(1 - values.shape[1], 1)), anchor
        if request.end is not None:
            raise InputError("Give end or timestamps, not both.")
        _check_count("timestamps", len(request.timestamps), "history", values.shape[1])
        anchor, offsets = anchor_rows(request.timestamps, grid, zone, sparse=self._sparse)
        return Block(values, offsets), anchor

    def _future(
        self, request: ForecastRequest, anchor: Anchor | None, numbers: Numbers
    ) -> Block | None:
        if not (request.future or request.future_timestamps):
            return None
        if not self._cutter.known:
            raise InputError("This model has no known variables. Leave future out.")
        values = _as_array(request.future or {}, self._cutter.known, "future", numbers)
        if request.future_timestamps is None:
            return Block(values, range(1, values.shape[1] + 1))
        if anchor is None:
            raise InputError("future_timestamps needs a dated history. Send end or timestamps.")
        _check_count("future_timestamps", len(request.future_timestamps), "future", values.shape[1])
        return Block(values, anchor.offsets(request.future_timestamps))


def _as_array(
    columns: Mapping[str, Sequence[object]], names: Sequence[str], field: str, numbers: Numbers
) -> Floats:
    """(variable, row) in the order of `names`, with NaN for null."""
    ordered = [columns[name] for name in names if name in columns]
    if not len(ordered) == len(names) == len(columns):
        unknown, absent = sorted({*columns} - {*names}), sorted({*names} - {*columns})
        problems = [f"has the unknown {listed(unknown, 3)}"] if unknown else []
        problems += [f"lacks {listed(absent, 3)}"] if absent else []
        texts = any(isinstance(value, str) for name in unknown for value in columns[name][:1])
        raise InputError(
            f"{field} {' and '.join(problems)}. This model expects exactly {listed(names)}."
            + f" Put times in {TIMES_GO[field]}." * texts
        )
    rows = len(ordered[0])
    for name, column in zip(names, ordered, strict=True):
        if len(column) != rows:
            raise InputError(
                f"{field} has {counted(rows, 'value')} of {quoted(names[0])} but {len(column):,} "
                f"of {quoted(name)}. Give equal lengths, with null for a missing value."
            )
    if not rows:
        raise InputError(f"{field} has no rows. Send at least one value of each variable.")
    try:
        return np.array([*map(numbers, names, ordered)], np.float64)
    except InputError as error:
        raise InputError(f"{field}{error}") from None


def _check_count(field: str, count: int, other: str, rows: int) -> None:
    if count != rows:
        raise InputError(
            f"{field} has {counted(count, 'time')}, and {other} has {counted(rows, 'row')}. "
            "Give the time of every row."
        )
