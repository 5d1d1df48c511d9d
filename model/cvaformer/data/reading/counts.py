"""Tables of counts, in which a step with no row may mean zero rather than unknown."""

import numpy as np

from cvaformer.data.errors import InputError
from cvaformer.data.reading import vocabulary
from cvaformer.data.reading.rows import Rows
from cvaformer.data.reading.spacing import Placement
from cvaformer.data.wording import counted, quoted


def count_without_zeros(rows: Rows) -> str | None:
    """A variable that looks like a count which is only written down when it is above zero."""
    for name, column in zip(rows.variables, rows.values.T, strict=True):
        if (column[:1000] % 1 > 0).any():
            continue
        lowest = np.fmin.reduce(column)
        if lowest > 0 and (lowest <= 5 or vocabulary.mentions(name, vocabulary.SALES)):
            return name
    return None


def ask_about_absent_rows(rows: Rows, placement: Placement) -> None:
    absent = int((placement.gaps - 1).sum())
    holidays = 0.06 if placement.frequency.step.unit == "business day" else 0.02
    if absent >= 3 and 1 - placement.fill > holidays and (name := count_without_zeros(rows)):
        raise InputError(
            f"{quoted(name)} looks like a count, but it is never 0 and {counted(absent, 'step')} "
            "have no row. Give --absent zero if no row means none, or --absent missing if it "
            "means unknown."
        )
