"""A file in and a file out, as the commands give it."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from cvaformer.api import limits
from cvaformer.api.errors import TooLargeError
from cvaformer.api.parameters import TableParameters
from cvaformer.data.forecasts import TableForecasts, by_id, named_rows, summarised
from cvaformer.data.sources import Upload
from cvaformer.data.table import Table
from cvaformer.data.writing import as_file, as_written
from cvaformer.model.anomalies.search import anomalies_untrained
from cvaformer.model.arguments import Asked
from cvaformer.model.forecaster import Forecaster
from cvaformer.model.quantiles import LEVELS
from cvaformer.service.jobs.workers import Job

CSV, PARQUET, JSON = MEDIA_TYPES = (
    "text/csv",
    "application/vnd.apache.parquet",
    "application/json",
)
HISTORY_VALUES = 500_000  # in one answer
HISTORY_ROWS = 2_000  # of each series
ROWS_AT_ONCE = 5_000  # as JSON, whose writer holds Python's lock
NAME_LENGTH = 16  # characters that count as one value
HEADER_LENGTH = 1_500  # proxies take 4 kB of headers

Method = Callable[..., TableForecasts]


class Written(NamedTuple):
    content: bytes
    media_type: str
    headers: dict[str, str]


def media_type_for(accept: str) -> str:
    """The first that is named. A caller that takes anything gets CSV."""
    kinds = {"csv": CSV, "parquet": PARQUET, "json": JSON}
    return min(((accept.find(k), v) for k, v in kinds.items() if k in accept), default=(0, CSV))[1]


def answer_table(
    job: Job,
    method: Method,
    forecaster: Forecaster | None,
    body: bytes,
    parameters: TableParameters,
    media_type: str,
) -> Written:
    """`method` is one of `Forecaster`'s. Only anomalies can do without a `forecaster`."""
    arguments, upload = parameters.arguments(), Upload(body, limits.TABLE_LIMITS)
    asked = Asked.of(None, arguments)
    searching = method is Forecaster.anomaly_search
    trained = forecaster is not None and forecaster.checkpoint.manifest.trained
    if forecaster is None or (searching and not trained):
        result = job.apart(anomalies_untrained, upload, asked)
    else:
        if trained:
            table = job.apart(forecaster.reader.read, upload, asked.options)
        else:
            table = job.apart(asked.read_any, upload)[0]
        include = [each for each in parameters.include if each != "history"]
        if not searching:
            _check_size(forecaster, table.with_ids(asked.ids), asked, method, len(include))
        if method is Forecaster.forecasts:
            arguments["include"] = include
        result = method(job.queued(forecaster), table, **arguments)
    job.check()
    about = {
        "model": forecaster.checkpoint.name if forecaster else None,
        "version": forecaster.checkpoint.version if forecaster else None,
        "warnings": result.warnings,
        "failures": result.failures,
    }
    return _written(result, about, media_type, "history" in parameters.include)


def _check_size(
    forecaster: Forecaster, table: Table, asked: Asked, method: Method, extras: int
) -> None:
    """Each row repeats its time and its names, so those count too."""
    own = forecaster.layout.targets if forecaster.checkpoint.manifest.trained else table.variables
    rows = (len(table.bounds) - 1) * len(asked.targets or own)
    rows *= asked.steps(forecaster.layout.horizon)
    longest = max(map(len, table.ids or [""])) + 2 * max(map(len, table.variables))
    names = 3 + longest // NAME_LENGTH
    if method is Forecaster.explanations:
        values = rows * (1 + len(table.variables)) * (names + 2)
    else:
        values = rows * (names + 1 + len(LEVELS if asked.totals else asked.levels) + 5 * extras)
    if values > limits.MAX_TABLE_ANSWER:
        raise TooLargeError(
            f"The answer would have about {values:,} values, and the limit is "
            f"{limits.MAX_TABLE_ANSWER:,}. Ask for fewer ids, steps or quantiles at a time."
        )


def _written(
    result: TableForecasts, about: dict[str, Any], media_type: str, history: bool
) -> Written:
    frame, told = (
        result.frame,
        {"Warnings": summarised(result.warnings), "Failures": by_id(result.failures)},
    )
    headers = {f"X-Cvaformer-{name}": _as_header(lines) for name, lines in told.items() if lines}
    headers |= {"X-Content-Type-Options": "nosniff", "Vary": "Accept"}
    if media_type == CSV:
        return Written(as_file(frame, ".csv"), CSV, headers)
    if media_type == PARQUET:
        frame.attrs["answer"] = about
        return Written(as_file(frame, ".parquet"), PARQUET, headers)
    content = about | {name.lower(): lines for name, lines in told.items()}
    content |= {"point": frame.attrs.get("point"), "rows": records(frame)}
    content |= {"history": records(_history(result.table))} if history else {}
    return Written(orjson.dumps(content), JSON, headers)


def records(frame: pd.DataFrame) -> orjson.Fragment:
    """A list with an object for each row, which as Python's objects would be many times larger."""
    frame, parts = as_written(frame), []
    for first in range(0, len(frame), ROWS_AT_ONCE):
        part = frame.iloc[first : first + ROWS_AT_ONCE]
        columns = {str(name): column.tolist() for name, column in part.items()}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        parts.append(orjson.dumps(rows)[1:-1])
    return orjson.Fragment(b"[%b]" % b",".join(parts))


def _history(table: Table) -> pd.DataFrame:
    """The latest rows as they were read: `[id,] timestamp, variable, actual`."""
    lengths, count = np.diff(table.bounds), len(table.variables)
    most = min(HISTORY_ROWS, HISTORY_VALUES // (len(lengths) * count))
    rows = np.flatnonzero(table.bounds[1:].repeat(lengths) - np.arange(len(table.values)) <= most)
    series, variables = np.arange(len(lengths)).repeat(lengths)[rows], np.arange(count)
    cells = series.repeat(count), table.times[rows.repeat(count)]
    frame = named_rows(table, *cells, table.variables, np.tile(variables, len(rows)))
    return frame.assign(actual=table.values[rows].ravel())


def _as_header(lines: list[str]) -> str:
    """A JSON list in ASCII, so that no name can end the header."""
    shown = [line[:300] for line in lines[:20]]
    while len(json.dumps(shown)) > HEADER_LENGTH:
        shown.pop()
    return json.dumps(
        shown + [f"And {len(lines) - len(shown):,} more."] * (len(shown) < len(lines))
    )
