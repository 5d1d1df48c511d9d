"""The text and the booleans of a request, as the numbers that a table's cells would give."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.effects import with_label_effects
from cvaformer.data.errors import InputError
from cvaformer.data.labels import YES_OR_NO, as_label, label_values, numbered_labels
from cvaformer.data.layout import Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.table import Table
from cvaformer.data.vocabulary import TRUTH
from cvaformer.data.wording import quoted

Labels = Mapping[str, Mapping[str, float]]


def as_numbers(
    name: str, cells: Sequence[object], labels: Labels, known: bool, notes: list[str]
) -> Sequence[object]:
    """A known variable may be yes or no, whatever its training table wrote."""
    numbers = labels.get(name)
    if numbers and numbers != YES_OR_NO:
        return [*label_values(name, cells, numbers, notes)]
    if not _is_text(cells):
        return cells
    words = [*map(as_label, cells)]
    for place, word in enumerate(words):
        if cells[place] is not None and not ((numbers or known) and word in TRUTH):
            raise InputError(
                f"[{quoted(name)}][{place}] must be a finite number. Write a missing value as "
                "null, and put times in end, timestamps or future_timestamps."
            )
    return [*map(TRUTH.get, words)]


def labels_in(request: ForecastRequest, layout: Layout) -> Labels:
    """For the model `pretrained`: the effect of each label in the request's own history."""
    history, labels = request.history, {}
    for name, later in (request.future or {}).items():
        cells = [*history[name], *later]
        if (_is_text(later) or _is_text(history[name])) and (numbers := numbered_labels(cells)):
            labels[name] = numbers
    rows = len(history[layout.targets[0]])
    if not labels or not rows or any(len(each) != rows for each in history.values()):
        return labels
    names = (*layout.targets, *labels)
    values = np.array([as_numbers(n, history[n], labels, False, []) for n in names], float).T
    options, steps = TableOptions(labels=labels), np.arange(rows)
    table = Table(names, values, pd.Index(steps), np.array([0, rows]), None, layout.grid, options)
    return with_label_effects(table, layout.targets, steps).options.labels


def _is_text(cells: Sequence[object]) -> bool:
    """The schema lets no list hold both numbers and text."""
    return isinstance(next((cell for cell in cells if cell is not None), None), str | bool)
