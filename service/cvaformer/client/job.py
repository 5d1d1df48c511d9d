"""A table's series as requests to one version of a model, and their answers as an array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.stamps import format_times
from cvaformer.data.table import Table
from cvaformer.data.windows import latest_origins
from cvaformer.model.quantiles import check_levels
from cvaformer.service import limits

# Well within the service's limits, so that a job leaves room for other callers.
TOKENS_A_BATCH = min(512, limits.MAX_BATCH_ITEMS)
VALUES_A_BATCH = limits.MAX_VALUES // 16


class Job:
    def __init__(
        self,
        table: Table,
        model: Mapping[str, Any],
        horizon: int | None,
        quantiles: Sequence[float],
        id_: str | None,
        track: bool,
    ) -> None:
        """`model` is the answer of GET /models/{name}."""
        self.horizon = model["horizon"] if horizon is None else int(horizon)
        if not 1 <= self.horizon <= model["max_horizon"]:
            raise InputError(f"horizon must be from 1 to {model['max_horizon']} for this model.")
        self.levels = check_levels([float(level) for level in quantiles])
        self.targets: list[str] = model["targets"]
        self.origins = latest_origins(table, self.targets)
        self._table, self._known, self._lookback = table, model["known"], model["lookback"]
        self._rounds = -(-self.horizon // model["horizon"])
        self._steps = self._rounds * model["horizon"]
        self._columns = dict(
            zip(table.variables, np.ascontiguousarray(table.values.T), strict=True)
        )
        self._ends = format_times(table.times[self.origins])
        self._ids: Sequence[str | None] = table.ids or [id_]
        self._shared = {
            "model": model["name"],
            "version": model["version"],
            "timezone": table.options.timezone,
            "horizon": self.horizon,
            "quantiles": self.levels,
            "include": (),
            "track": track,
        }

    def batches(self) -> list[range]:
        variables = len(self._columns)
        answer = len(self.targets) * self.horizon * (1 + len(self.levels)) + self.horizon
        values = max(variables * (self._lookback + self._steps), answer)
        size = max(1, min(TOKENS_A_BATCH // (variables * self._rounds), VALUES_A_BATCH // values))
        series = range(len(self.origins))
        return [series[start : start + size] for start in series[::size]]

    def request(self, series: int) -> dict[str, Any]:
        """Only the rows that the model reads. NaN is written as null."""
        stop = self.origins[series] + 1
        rows = slice(max(self._table.bounds[series], stop - self._lookback), stop)
        id_ = self._ids[series]
        request = {
            **self._shared,
            "id": id_ if id_ is None or len(id_) <= limits.MAX_ID_LENGTH else None,
            "history": {name: column[rows] for name, column in self._columns.items()},
            "end": self._ends[series],
        }
        later = slice(stop, min(stop + self._steps, self._table.bounds[series + 1]))
        if self._known and later.stop > later.start:
            request["future"] = {name: self._columns[name][later] for name in self._known}
            # The network reads known values to the end of its round, even beyond the horizon.
            if later.stop - later.start != self.horizon:
                request["future_timestamps"] = format_times(self._table.times[later])
        return request

    def values(self, answers: Sequence[Mapping[str, Any]]) -> Floats:
        """(answer, target, step, forecast then levels)"""
        keys = [str(level) for level in self.levels]
        curves = [
            curve[name]
            for answer in answers
            for curve in (answer["forecast"], *(answer["quantiles"][key] for key in keys))
            for name in self.targets
        ]
        shape = (len(answers), 1 + len(keys), len(self.targets), self.horizon)
        return np.array(curves, np.float64).reshape(shape).transpose(0, 2, 3, 1)
