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

PARQUET = "application/vnd.apache.parquet"


def send_table(
    connection: Connection, path: str, table: Source, arguments: Mapping[str, Any]
) -> Results:
    flags = (arguments.get("options") or TableOptions()).model_dump(exclude={"units", "labels"})
    flags["id"] = flags["id"] or (None if flags["id"] is None else "none")
    given = {**arguments, **flags, "options": None}
    query = {name: _as_text(value) for name, value in given.items() if value is not None}
    headers = {"Accept": PARQUET, "Content-Type": "application/octet-stream"}
    frame = pd.read_parquet(io.BytesIO(connection.send(path, as_bytes(table), query, headers)))
    about = frame.attrs.pop("answer")
    warnings, failures = ([*map(tuple, about[name])] for name in ("warnings", "failures"))
    return Results(frame, warnings, failures)


def _as_text(value: object) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    csv.writer(line := io.StringIO()).writerow(value)
    return line.getvalue().rstrip("\r\n")
