"""The forecasts of a table as one long DataFrame, whether made here or by a server."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.layout import points
from cvaformer.data.table import Table
from cvaformer.data.wording import counted, listed

_PARTICULARS = re.compile(r"""[\d:'"].*""")  # from a message's first name or number on


class ForecastWarning(UserWarning):
    """A forecast was made, but from less than the model would like."""


class PartialForecastError(InputError):
    """Some ids failed. `forecasts` holds the frame of the others, and each failure."""

    def __init__(self, forecasts: "Results") -> None:
        super().__init__(forecasts)  # so that it can be pickled, as a process pool does
        self.forecasts = forecasts

    def __str__(self) -> str:
        failures = self.forecasts.failures
        return f"{counted(len(failures), 'id')} could not be forecast. {_some(by_id(failures))}"


@dataclass(frozen=True)
class Results:
    frame: pd.DataFrame  # [id,] timestamp, variable, ...
    warnings: list[tuple[str | None, str]]  # (id, message)
    failures: list[tuple[str | None, str]]

    def frame_or_raise(self) -> pd.DataFrame:
        """The frame, after telling a Python caller what the command line would print."""
        if self.failures:
            raise PartialForecastError(self)
        if self.warnings:
            warnings.warn(" ".join(summarised(self.warnings)), ForecastWarning, stacklevel=3)
        return self.frame


@dataclass(frozen=True)
class TableForecasts(Results):
    table: Table  # what was read, or its totals


def by_id(messages: Sequence[tuple[str | None, str]]) -> list[str]:
    return [text if id_ is None else f"id {id_!r}: {text}" for id_, text in messages]


def summarised(messages: Sequence[tuple[str | None, str]]) -> list[str]:
    """One line for each kind of message, however many ids got it."""
    kinds: dict[object, list[tuple[str | None, str]]] = defaultdict(list)
    for id_, text in messages:
        kinds[text if id_ is None else (_PARTICULARS.sub("", text),)].append((id_, text))
    lines = []
    for first, *others in kinds.values():
        alike = f" The like holds for {counted(len(others), 'more id')}: " if others else ""
        lines.append(by_id([first])[0] + (alike and f"{alike}{listed([i for i, _ in others], 5)}."))
    return lines


def gather_forecasts(
    table: Table,
    *,
    origins: Ints,
    targets: Sequence[str],
    mean_targets: Sequence[str],
    levels: Sequence[float],
    values: Floats,
    notes: dict[int, list[str]],
    faults: dict[int, str],
    run: int = 1,
    extra: Sequence[str] = (),
) -> TableForecasts:
    """Lay out `values` (series without a fault, target, step, forecast, levels, `extra`).

    `origins`, `notes` and `faults` are by series, and each step stands for a `run` of them.
    Raises when no series could be forecast.
    """
    ids: Sequence[str | None] = table.ids or [None]
    failures = [(ids[series], fault) for series, fault in sorted(faults.items())]
    if len(faults) == len(ids):
        raise InputError(_some(by_id(failures)))
    answered = np.setdiff1d(np.arange(len(ids)), list(faults))
    count, _, steps, _ = values.shape
    times = table.frequency.shift(
        table.times[origins[answered]].repeat(steps), np.tile(1 + run * np.arange(steps), count)
    )
    series, target, step = np.indices(values.shape[:3]).reshape(3, -1)
    frame = named_rows(table, answered[series], times.take(series * steps + step), targets, target)
    frame[["forecast", *(f"q{level:g}" for level in levels), *extra]] = values.reshape(
        len(series), -1
    )
    frame.attrs |= {"point": points(targets, mean_targets), "total_over": run}
    told = [(ids[at], note) for at in sorted(notes.keys() - faults.keys()) for note in notes[at]]
    stale = "Its rows stop long before the table's end, so its forecast is old."
    told += [(id_, stale) for id_ in table.stale]
    return TableForecasts(frame, [*((None, note) for note in table.notes), *told], failures, table)


def named_rows(
    table: Table, series: Ints, times: pd.Index, names: Sequence[str], variables: Ints
) -> pd.DataFrame:
    """The columns `[id,] timestamp, variable` that every frame of results starts with."""
    ids = {"id": pd.Index(list(table.ids)).take(series)} if table.ids else {}
    frame = pd.DataFrame(ids | {"timestamp": times, "variable": pd.Index([*names]).take(variables)})
    frame.attrs["freq"] = table.frequency.alias
    return frame


def _some(lines: Sequence[str], most: int = 5) -> str:
    rest = f" And {len(lines) - most} more." if len(lines) > most else ""
    return " ".join(lines[:most]) + rest
