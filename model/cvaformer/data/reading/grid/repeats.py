"""Rows that share a time: copies of one another, or separate events."""

import pandas as pd

from cvaformer.data.errors import InputError
from cvaformer.data.reading.grid.layout import count_without_zeros
from cvaformer.data.series import Rows, in_order
from cvaformer.data.wording import counted, quoted

_LIKELY = 0.1  # the chance that two different rows agree, above which agreement shows no copy


def without_repeats(rows: Rows, notes: list[str]) -> Rows:
    """In order, with one row for each series and time."""
    merged = in_order(
        rows,
        "Give --id if the rows belong to different series, or --aggregate sum or mean to combine "
        "them. Otherwise correct them.",
    )
    if not (repeats := len(rows.times) - len(merged.times)):
        return merged
    counts = pd.DataFrame(merged.values[:10_000]).value_counts(dropna=False).to_numpy()
    pairs = counts.sum() * (counts.sum() - 1)
    if counts @ (counts - 1) > _LIKELY * pairs and (name := count_without_zeros(merged)):
        raise InputError(
            f"The time and the {quoted(name)} are repeated in {counted(repeats, 'row')}, as by "
            "separate orders. Give --aggregate sum to add them up, or --aggregate first if "
            "they are copies."
        )
    notes.append(f"Merged {counted(repeats, 'row')} with an earlier row of the same time.")
    return merged
