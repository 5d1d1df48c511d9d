"""Reading a table as it stood at `--until`, when what is known ahead was already known."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.errors import InputError
from cvaformer.data.series import Rows, filled_rows
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time.spans import up_to
from cvaformer.data.wording import moment


def rows_until(rows: Rows, until: str, date_format: str | None, ahead: KnownAhead | None) -> Rows:
    """The rows up to `until`, and the known variables of those that soon follow in their series."""
    early = up_to(rows.times, until, date_format)
    if not early.any():
        raise InputError(f"--until {until} is before the first row, {moment(rows.times.min())}.")
    if ahead is None:
        return rows.where(early)
    reach = ahead.frequency.shift(pd.Index([rows.times[early].max()]), np.array([ahead.steps]))
    begun = np.isin(rows.series, rows.series[early])
    hidden = replace(rows, values=hide_later(rows, ~early, ahead))
    return hidden.where(early | (begun & (rows.times <= reach[0]) & filled_rows(hidden.values)))


def hide_later(data: Rows | Table, late: Bools, ahead: KnownAhead) -> Floats:
    """(row, variable) with the late rows made missing, but for the known variables."""
    return np.where(late[:, None] & ~np.isin(data.variables, ahead.variables), np.nan, data.values)
