"""A table's series as requests to one version of a model, and gathering the answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.api import limits
from cvaformer.api.errors import ServiceError
from cvaformer.client.connection import ServerError
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts, gather_forecasts
from cvaformer.data.labels import YES_OR_NO
from cvaformer.data.table import Table
from cvaformer.data.time.clock import instants
from cvaformer.data.time.stamps import format_times
from cvaformer.data.windows import latest_origins

# Well within the service's limits, so that a job leaves room for other callers.
TOKENS_A_BATCH = min(512, limits.MAX_BATCH_ITEMS)
UNKNOWN_LABEL = "(a new label)"
VALUES_A_BATCH = limits.MAX_VALUES // 16


class Job:
    def __init__(
        self,
        table: Table,
        model: Mapping[str, Any],
        horizon: int,
        quantiles: Sequence[float],
        id_: str | None,
        track: bool,
        holidays: str | None,
    ) -> None:
        """`model` is the answer of GET /models/{name}."""
        self._horizon = horizon
        if not 1 <= self._horizon <= model["max_horizon"]:
            raise InputError(f"horizon must be from 1 to {model['max_horizon']} for this model.")
        self._levels = quantiles
        self._targets: list[str] = model["targets"]
        self._means = model["mean_targets"]
        self._origins = latest_origins(table, self._targets)
        self._table, self._known, self._lookback = table, model["known"], model["lookback"]
        self._rounds = -(-self._horizon // model["horizon"])
        self._steps = self._rounds * model["horizon"]
        self._columns = dict(
            zip(table.variables, np.ascontiguousarray(table.values.T), strict=True)
        )
        for name, numbers in table.options.labels.items() if model.get("trained", True) else ():
            if numbers != YES_OR_NO:  # the service takes the labels themselves
                labels = pd.Series(self._columns[name]).map({v: k for k, v in numbers.items()})
                unknown = np.array([UNKNOWN_LABEL, None])[np.isnan(self._columns[name]) * 1]
                self._columns[name] = np.where(labels.isna(), unknown, labels.to_numpy(object))
        self._static = {
            n: table.attributes[table.attribute(n, "static")] for n in model.get("static", ())
        }
        self._ends = format_times(table.times[self._origins])
        self._ids: Sequence[str | None] = table.ids or [None if id_ is None else str(id_)]
        self._shared = {
            "model": model["name"],
            "version": model["version"],
            "timezone": table.options.timezone,
            "horizon": self._horizon,
            "quantiles": self._levels,
            "include": (),
            "track": track,
        } | ({"holidays": holidays} if holidays else {})
        if not model.get("trained", True):
            self._shared |= {"freq": table.frequency.alias, "targets": self._targets}
        self._cost = model.get("cost", len(table.variables)) * self._rounds
        curves = 1 + len(self._levels)
        self._values = np.empty((len(self._origins), curves, len(self._targets), self._horizon))
        self._notes: dict[int, list[str]] = {}
        self._faults: dict[int, str] = {}
        self._server_error: ServerError | None = None

    def batches(self) -> list[list[int]]:
        """Series that end together go together, so the service works out their calendar once."""
        variables = len(self._columns)
        answer = self._values[0].size + self._horizon
        values = max(variables * (self._lookback + self._steps), answer)
        size = max(1, min(TOKENS_A_BATCH // self._cost, VALUES_A_BATCH // values))
        series = np.argsort(instants(self._table.times[self._origins]), kind="stable").tolist()
        return [series[start : start + size] for start in range(0, len(series), size)]

    def request(self, series: int) -> dict[str, Any]:
        """Only the rows that the model reads. NaN is written as null."""
        stop = self._origins[series] + 1
        rows = slice(max(self._table.bounds[series], stop - self._lookback), stop)
        id_ = self._ids[series]
        request = {
            **self._shared,
            "id": id_ if id_ is None or len(id_) <= limits.MAX_ID_LENGTH else None,
            "history": {name: self._cells(name, rows) for name in self._columns},
            "end": self._ends[series],
        }
        if self._static:
            request["static"] = {name: each[series] for name, each in self._static.items()}
        later = slice(stop, min(stop + self._steps, self._table.bounds[series + 1]))
        if self._known and later.stop == later.start:
            request["future"] = {name: [None] * self._horizon for name in self._known}
        elif self._known:
            request["future"] = {name: self._cells(name, later) for name in self._known}
            # The network reads known values to the end of its round, even beyond the horizon.
            if later.stop - later.start != self._horizon:
                request["future_timestamps"] = format_times(self._table.times[later])
        return request

    def _cells(self, name: str, rows: slice) -> Any:
        cells = self._columns[name][rows]
        return cells.tolist() if cells.dtype == object else cells

    def record(self, batch: Sequence[int], results: Sequence[Mapping[str, Any]]) -> None:
        """Any thread may call this, since each batch has its own series."""
        answers = {}
        for series, result in zip(batch, results, strict=True):
            if "error" in result:
                self._faults[series] = result["error"]["message"]
                if result["error"]["code"] == ServiceError.code:
                    self._server_error = ServerError(self._faults[series], ServiceError.status)
            else:
                answers[series], self._notes[series] = result, result["warnings"]
        keys = [str(level) for level in self._levels]
        curves = [
            curve[name]
            for answer in answers.values()
            for curve in (answer["forecast"], *(answer["quantiles"][key] for key in keys))
            for name in self._targets
        ]
        self._values[list(answers)] = np.reshape(curves, (-1, *self._values.shape[1:]))

    def forecasts(self) -> TableForecasts:
        if self._server_error and len(self._faults) == len(self._origins):
            raise self._server_error
        return gather_forecasts(
            self._table,
            origins=self._origins,
            targets=self._targets,
            mean_targets=self._means,
            levels=self._levels,
            values=np.delete(self._values, list(self._faults), axis=0).transpose(0, 2, 3, 1),
            notes=self._notes,
            faults=self._faults,
        )
