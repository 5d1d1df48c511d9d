"""Sending a table as it is, to the routes that read it on the server."""

import csv
import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from cvaformer.client.connection import Connection
from cvaformer.data.forecasts import Results
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import as_bytes
from cvaformer.data.sources import Source
from cvaformer.model.arguments import Asked

PARQUET = "application/vnd.apache.parquet"


def send_table(
    connection: Connection,
    path: str,
    table: Source,
    model: str | None,
    kind: Any,
    arguments: Mapping[str, Any],
) -> Results:
    """`kind` says which keywords there may be. Each is read as `Forecaster` reads it."""
    asked = Asked.of(kind, arguments)
    flags = (asked.options or TableOptions()).model_dump(exclude={"units", "labels"})
    flags["id"] = flags["id"] or (None if flags["id"] is None else "none")
    given = {name: getattr(asked, name) for name in arguments if name != "options"}
    given |= {**flags, "model": model}
    query = {name: _as_text(value) for name, value in given.items() if value is not None}
    headers = {"Accept": PARQUET, "Content-Type": "application/octet-stream"}
    answer = connection.send(f"{path}/table", as_bytes(table), query, headers)
    frame = pd.read_parquet(io.BytesIO(answer))
    about = frame.attrs.pop("answer")
    warnings, failures = ([*map(tuple, about[name])] for name in ("warnings", "failures"))
    return Results(frame, warnings, failures)


def _as_text(value: object) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    csv.writer(line := io.StringIO()).writerow(value)
    return line.getvalue().rstrip("\r\n")
