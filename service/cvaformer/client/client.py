"""The client that users hold."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
import numpy as np
import pandas as pd

from cvaformer.client.connection import Connection, ServerError
from cvaformer.client.job import Job
from cvaformer.data.any_table import read_any_table
from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.data.forecasts import TableForecasts
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.roles import check_roles
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import listed, quoted
from cvaformer.model.checkpoints.store import NAME, parse_reference

BATCHES_AT_ONCE = 3  # one in the engine, one being parsed and one on its way back

Source = pd.DataFrame | str | Path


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
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        options: TableOptions | None = None,
        id: str | None = None,
        track: bool = True,
        targets: Sequence[str] | None = None,
        known: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Forecast what follows each series: `[id,] timestamp, variable, forecast, q0.1, ...`.

        `id` names a table that has no id column, so that the service can score its forecasts.
        `track=False` keeps a what-if out of those scores. `targets` and `known` are for the model
        `pretrained`.
        """
        forecasts = self.forecasts(
            table,
            model,
            horizon=horizon,
            quantiles=quantiles,
            options=options,
            id=id,
            track=track,
            targets=targets,
            known=known,
        )
        return forecasts.frame_or_raise()

    def forecasts(
        self,
        table: Source | Table,
        model: str | None = None,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        options: TableOptions | None = None,
        id: str | None = None,
        track: bool = True,
        targets: Sequence[str] | None = None,
        known: Sequence[str] | None = None,
    ) -> TableForecasts:
        """Like `forecast`, but returns the warnings and the ids that failed beside the frame."""
        details = self.describe(model)  # its version answers the whole job, even across a swap
        if details.get("trained", True):
            check_roles(details["targets"], details["known"], targets, known)
            rows = table if isinstance(table, Table) else _read(table, details, options)
        else:
            rows, targets, known, horizon = read_any_table(table, options, targets, known, horizon)
            details |= _laid_out(details, rows, horizon) | {"targets": targets, "known": known}
        job = Job(rows, details, horizon, quantiles, id, track)

        def send(batch: list[int]) -> None:
            body = {"requests": [job.request(series) for series in batch]}
            job.record(batch, self._connection.call("/forecast/batch", body)["results"])

        with ThreadPoolExecutor(BATCHES_AT_ONCE) as pool:
            list(pool.map(send, job.batches()))
        return job.forecasts()

    def _default_model(self) -> str:
        listing = self._connection.call("/models")
        if listing["default"] is None:
            names = [each["name"] for each in listing["models"]]
            raise InputError(f"Name a model. The service has {listed(names) or 'none yet'}.")
        return str(listing["default"])


def _laid_out(details: dict[str, Any], table: Table, horizon: int) -> dict[str, Any]:
    """What the details of `pretrained` are for this table. The cost is a generous guess."""
    rows = min(details["lookback"], 2 * int(np.diff(table.bounds).max()))
    steps = min(max(horizon, 1), details["horizon"])
    share = (rows + steps) / details["lookback"]
    cost = len(table.variables) * round(3 + details["cost"] * share)
    return {"lookback": rows, "horizon": steps, "cost": cost}


def _read(table: Source, details: dict[str, Any], options: TableOptions | None) -> Table:
    # A later release of the service may remember options that this one has not heard of.
    remembered = TableOptions.model_validate(details["table_options"], extra="ignore")
    ahead = KnownAhead(details["known"], Frequency(details["frequency"]), details["max_horizon"])
    return read_table(
        table,
        options or TableOptions(),
        variables=details["variables"],
        remembered=remembered,
        ahead=ahead if details["known"] else None,
    )
