"""The client that users hold."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, Unpack
from urllib.parse import quote

import httpx
import numpy as np
import pandas as pd

from cvaformer.client.connection import Connection, ServerError
from cvaformer.client.job import Job
from cvaformer.client.tables import send_table
from cvaformer.data.any_table import TrainedReader
from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.data.forecasts import TableForecasts
from cvaformer.data.options import TableOptions
from cvaformer.data.roles import check_roles
from cvaformer.data.sources import Source
from cvaformer.data.table import Table
from cvaformer.data.wording import listed, quoted
from cvaformer.model.arguments import AnomalyArguments, Asked, ForecastArguments, TableArguments
from cvaformer.model.checkpoints.store import NAME, parse_reference
from cvaformer.model.dependence import Dependence
from cvaformer.model.totals import forecast_totals

BATCHES_AT_ONCE = 3  # one in the engine, one being parsed and one on its way back


class Client:
    def __init__(
        self,
        url: str = "http://localhost:8000",
        *,
        api_key: str | None = None,
        timeout: float = 60,
        retries: int = 8,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """`api_key` defaults to CVAFORMER_API_KEY. `timeout` is for each call, in seconds.

        A call that finds the service full or restarting is made up to `retries` more times.
        """
        key = os.environ.get("CVAFORMER_API_KEY") if api_key is None else api_key
        self._connection = Connection(url, key, timeout, retries, transport)

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def describe(self, model: str | None = None) -> dict[str, Any]:
        """What GET /models says of NAME or NAME:VERSION; by default, of the default model."""
        name, version = parse_reference(model) if model else (self._default_model(), None)
        if not NAME.fullmatch(name):  # a dot or a slash would lead to another route
            raise InputError(f"{quoted(name)} cannot name a model. Give NAME or NAME:VERSION.")
        query = None if version is None else {"version": version}
        found: dict[str, Any] = self._connection.call(
            f"/models/{quote(name, safe='')}", query=query
        )
        if "version" in found:
            return found
        if found["refused"]:
            raise ServerError(found["refused"])
        raise NotFoundError(
            f"Model {quoted(name)} has no promoted version. Give NAME:VERSION, or promote one."
        )

    def forecast(
        self,
        table: Source,
        model: str | None = None,
        *,
        id: str | None = None,
        track: bool = True,
        **arguments: Unpack[ForecastArguments],
    ) -> pd.DataFrame:
        """Forecast what follows each series: `[id,] timestamp, variable, forecast, q0.1, ...`.

        `id` names a table that has no id column, so that the service can score its forecasts.
        `track=False` keeps a what-if out of those scores.
        """
        return self.forecasts(table, model, id=id, track=track, **arguments).frame_or_raise()

    def explain(
        self, table: Source, model: str | None = None, **arguments: Unpack[TableArguments]
    ) -> pd.DataFrame:
        """What makes each forecast: `[id,] timestamp, variable, source, contribution`."""
        found = send_table(self._connection, "/explain", table, model, TableArguments, arguments)
        return found.frame_or_raise()

    def anomalies(
        self, table: Source, model: str | None = None, **arguments: Unpack[AnomalyArguments]
    ) -> pd.DataFrame:
        """The flagged rows: `[id,] timestamp, variable, actual, expected, lower, upper, score`."""
        found = send_table(
            self._connection, "/anomalies", table, model, AnomalyArguments, arguments
        )
        return found.frame_or_raise()

    def forecasts(
        self,
        table: Source | Table,
        model: str | None = None,
        *,
        id: str | None = None,
        track: bool = True,
        **arguments: Unpack[ForecastArguments],
    ) -> TableForecasts:
        """Like `forecast`, but returns the warnings and the ids that failed beside the frame."""
        asked = Asked.of(ForecastArguments, arguments)
        details = self.describe(model)  # its version answers the whole job, even across a swap
        horizon = asked.steps(details["horizon"])
        if details.get("trained", True):
            check_roles(details["targets"], details["known"], asked.targets, asked.known)
            rows = _reader(details).read(table, asked.options)
            details["cost"] = _cost_for(details, rows, horizon)
        else:
            rows, targets, known, _ = asked.read_any(table)
            details |= _laid_out(details, rows, horizon) | {"targets": targets, "known": known}

        def forecast(part: Table, steps: int, levels: Sequence[float]) -> TableForecasts:
            job = Job(part, details, steps, levels, id, track, asked.holidays)

            def send(batch: list[int]) -> None:
                body = {"requests": [job.request(series) for series in batch]}
                job.record(batch, self._connection.call("/forecast/batch", body)["results"])

            with ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
                list(pool.map(send, job.batches()))
            return job.forecasts()

        rows = rows.with_ids(asked.ids)
        if not asked.totals:
            return forecast(rows, horizon, asked.levels)
        dependence = Dependence(**details["dependence"]) if details.get("dependence") else None
        roles = details["targets"], details["mean_targets"]
        return forecast_totals(rows, forecast, *roles, horizon, asked, dependence)

    def _default_model(self) -> str:
        listing = self._connection.call("/models")
        if listing["default"] is None:
            names = [each["name"] for each in listing["models"]]
            raise InputError(f"Name a model. The service has {listed(names) or 'none yet'}.")
        return str(listing["default"])


def _cost_for(details: dict[str, Any], table: Table, horizon: int) -> int:
    """A generous guess: with Chronos-2, short series cost less than a whole look-back does."""
    rows = int(np.diff(table.bounds).max()) + horizon + details["horizon"] + 16
    share = 2 * rows / details["lookback"]
    least = len(table.variables)
    return int(max(least, details.get("cost", least) * min(share, 1)))


def _laid_out(details: dict[str, Any], table: Table, horizon: int) -> dict[str, Any]:
    """What the details of `pretrained` are for this table. The cost is a generous guess."""
    rows = min(details["lookback"], 2 * int(np.diff(table.bounds).max()))
    steps = min(max(horizon, 1), details["horizon"])
    share = (rows + steps) / details["lookback"]
    cost = len(table.variables) * round(3 + details["cost"] * share)
    return {"lookback": rows, "horizon": steps, "cost": cost}


def _reader(details: dict[str, Any]) -> TrainedReader:
    # A later release of the service may remember options that this one has not heard of.
    remembered = TableOptions.model_validate(details["table_options"], extra="ignore")
    roles = details["variables"], details["known"], details.get("static", ())
    return TrainedReader(*roles, details["max_horizon"], remembered)
