"""What `--aggregate` says of each column."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.wording import quoted

RULES = ("sum", "mean", "min", "max", "first", "last")
COUNT = "count"
OTHERS = ""  # stands for the columns that are not named


def with_count(sheet: Sheet) -> Sheet:
    """A column of ones to be summed, unless the rows have been counted already."""
    if COUNT not in map(str.strip, sheet.aggregation) or sheet.find(COUNT):
        return sheet
    ones = pa.chunked_array([np.ones(len(sheet.rows))])
    return replace(sheet, columns=sheet.columns | {COUNT: ones})


def rules_of(sheet: Sheet) -> dict[str, str]:
    """By column."""
    rules = {}
    for entry in map(str.strip, sheet.aggregation):
        name, _, rule = map(
            str.strip, (f"{COUNT}=sum" if entry == COUNT else entry).rpartition("=")
        )
        if rule.lower() not in RULES:
            raise InputError(
                f"--aggregate takes {', '.join(RULES)} or {COUNT}, or a rule for each column, such "
                f"as quantity=sum,price=mean. It does not take {quoted(entry)}."
            )
        if name and sheet.options.aggregate:
            sheet.require([name], "--aggregate")
        rules[name and (sheet.find(name) or name)] = rule.lower()
    return rules
