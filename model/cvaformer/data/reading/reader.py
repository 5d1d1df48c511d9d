"""From a file or DataFrame to a `Table`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cvaformer.data.errors import InputError
from cvaformer.data.frequency import Frequency
from cvaformer.data.options import TableOptions
from cvaformer.data.table import Table

_NO_OPTIONS = TableOptions()


def read_table(
    source: str | Path | pd.DataFrame,
    options: TableOptions = _NO_OPTIONS,
    *,
    variables: Sequence[str] | None = None,
    remembered: TableOptions | None = None,
) -> Table:
    """Read a clean wide or long table."""
    frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    frame = frame.reset_index(drop=not isinstance(frame.index, pd.DatetimeIndex))
    frame = frame.rename(columns=str)
    time = options.time or next(
        (name for name in frame if name in ("ds", "date", "timestamp", "time")), frame.columns[0]
    )
    if frame[time].dtype.kind not in "iM":
        frame[time] = pd.to_datetime(frame[time], format="mixed")
    numeric = [name for name in frame if name != time and frame[name].dtype.kind in "if"]
    id_columns = [name for name in frame if name != time and name not in numeric]
    names = list(variables or numeric)
    if not set(names) <= set(numeric):
        raise InputError(f"The table needs the columns {', '.join(names)}.")
    frame = frame.dropna(subset=names, how="all").drop_duplicates([*id_columns, time])
    frame = frame.sort_values([*id_columns, time])
    codes, ids = pd.factorize(frame[id_columns[0]] if id_columns else np.zeros(len(frame)))
    times = pd.Index(frame[time])
    alias = options.freq or (remembered and remembered.freq)
    if not alias:
        dated = isinstance(times, pd.DatetimeIndex)
        alias = pd.infer_freq(times[:12]) if dated else "step"
    frequency = Frequency.parse(alias or "D")
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    steps = frequency.steps_between(times[firsts[codes]], times)
    lengths = np.maximum.reduceat(steps, firsts) + 1
    bounds = np.concatenate([[0], np.cumsum(lengths)])
    values = np.full((bounds[-1], len(names)), np.nan)
    values[bounds[codes] + steps] = frame[names].to_numpy(float)
    offsets = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
    return Table(
        variables=tuple(names),
        values=values,
        times=frequency.shift(times[np.repeat(firsts, lengths)], offsets),
        bounds=bounds,
        ids=tuple(map(str, ids)) if id_columns else None,
        frequency=frequency,
        options=TableOptions(time=time, id=tuple(id_columns[:1]) or None, freq=frequency.alias),
    )
