"""Text that stands for numbers: yes and no, and the labels of a known variable."""

from collections.abc import Iterable, Mapping

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.text import tidy
from cvaformer.data.vocabulary import TRUTH
from cvaformer.data.wording import listed, quoted

MOST_LABELS = 200
YES_OR_NO = {"no": 0.0, "yes": 1.0}


def as_label(cell: object) -> str:
    """Letter case and spacing mean nothing. A blank is a label too, as on days with no event."""
    text = "" if cell is None else tidy(str(cell)).casefold().removesuffix(".0")
    return "" if text in ("nan", "none", "null", "na", "n/a", "-") else text


def label_values(
    name: str, cells: Iterable[object], numbers: Mapping[str, float], notes: list[str]
) -> Floats:
    """A label that training never saw gets 0, which is no effect."""
    labels = list(map(as_label, cells))
    if numbers == YES_OR_NO:
        numbers = TRUTH | {"0": 0.0, "1": 1.0}
    if unknown := sorted({*labels} - numbers.keys() - {""}):
        notes.append(
            f"Training never saw {listed(unknown, 3)} in {quoted(name)}, so that counts as an "
            f"ordinary step. It saw {listed(list(numbers), 5)}."
        )
    return np.array([numbers.get(label, 0 if label else np.nan) for label in labels], float)


def numbered_labels(cells: Iterable[object]) -> dict[str, float]:
    """A number for each, until its effect is known. None of them, unless the cells are words."""
    labels = sorted({*map(as_label, cells)})
    words = [x for x in labels if x not in TRUTH and any(map(str.isalpha, x[:2]))]
    if not words or 2 * len(words) < len([*filter(None, labels)]) or len(labels) > MOST_LABELS:
        return {}
    return {label: float(place + 2) for place, label in enumerate(labels)}
