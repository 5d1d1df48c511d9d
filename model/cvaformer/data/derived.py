"""The known variables that the user gives no rows for: holidays, and the attributes of an id."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.holidays import Holidays
from cvaformer.data.labels import as_label
from cvaformer.data.table import Table
from cvaformer.data.time.clock import SECOND, clock_times
from cvaformer.data.wording import quoted

Static = Mapping[str, Mapping[str, float]]  # by attribute, each label's number; none for numbers


def with_derived(table: Table, holidays: Holidays | None, static: Static) -> Table:
    """With a column for each, in place of any that it had."""
    columns: dict[str, Floats] = {}
    for name, numbers in static.items():
        cells = table.attributes[table.attribute(name, "--static")]
        columns[name] = static_values(cells, numbers).repeat(np.diff(table.bounds))
    if holidays:
        codes, times = pd.factorize(clock_times(table.times))
        seconds = times / SECOND * (1 if isinstance(table.times, pd.DatetimeIndex) else np.nan)
        values = holidays.values(table.frequency, seconds)
        columns |= dict(zip(holidays.variables, values[:, codes], strict=True))
    if not columns:
        return table
    kept = [at for at, name in enumerate(table.variables) if name not in columns]
    return replace(
        table,
        variables=(*(table.variables[at] for at in kept), *columns),
        values=np.column_stack([table.values[:, kept], *columns.values()]),
    )


def static_values(cells: Sequence[object], numbers: Mapping[str, float]) -> Floats:
    """NaN for a label that training never saw."""
    labels = [*map(as_label, cells)]
    found = [numbers.get(x, np.nan) for x in labels] if numbers else pd.to_numeric(labels, "coerce")
    return np.array(found, float)


def unknown_attribute(name: str) -> str:
    return f"Its {quoted(name)} is blank or new to this model, so an average one stands in."
