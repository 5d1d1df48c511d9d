"""Which of a table's variables are forecast, which are known ahead, and their bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from cvaformer.data.errors import InputError
from cvaformer.data.layout import Bounds
from cvaformer.data.table import Table
from cvaformer.data.text import find_name
from cvaformer.data.wording import listed, quoted

_BOUNDS = TypeAdapter(tuple[FiniteFloat | None, FiniteFloat | None])


def choose_roles(
    table: Table, targets: Sequence[str] | None, known: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The targets and the known variables, each in the table's order."""
    targets = [_variable_named(table, name, "--targets") for name in targets or ()]
    known = [_variable_named(table, name, "--known") for name in known]
    if known and table.options.absent == "zero" and table.absent_steps:
        raise InputError(
            "With --absent zero, a --known variable would be 0 on just the steps with no row, and "
            "give the answer away. Give a row for every step, and leave out --absent."
        )
    if both := sorted({*targets} & {*known}):
        raise InputError(f"{listed(both)} cannot be in both --targets and --known.")
    chosen = tuple(
        n for n in table.variables if n in (targets or table.variables) and n not in known
    )
    if not chosen:
        raise InputError("Every variable is --known, so there is nothing to forecast.")
    return chosen, tuple(name for name in table.variables if name in known)


def _variable_named(table: Table, name: str, flag: str) -> str:
    if found := find_name(name, table.variables):
        return found
    why = f" (left out: {table.ignored[name]})" if name in table.ignored else ""
    raise InputError(
        f"{flag} names {quoted(name)}, which is not a variable{why}. "
        f"Variables: {listed(table.variables, 20)}."
    )


def choose_bounds(
    table: Table, targets: Sequence[str], given: Mapping[str, Any]
) -> dict[str, Bounds]:
    """By target: (lowest, highest), with None for no bound."""
    found = {}
    for spelled, pair in given.items():
        name = _variable_named(table, spelled, "--bounds")
        try:
            low, high = _BOUNDS.validate_python(pair)
        except ValidationError:
            low = high = None
        if (
            name not in targets
            or (low is None and high is None)
            or (low is not None and high is not None and low >= high)
        ):
            raise InputError(
                f"--bounds for {quoted(name)} must be a target's lowest and highest values, "
                "such as load=0: or share=0:100. In Python, give {'load': (0, None)}."
            )
        values = table.values[:, table.variables.index(name)]
        inside = np.clip(values, low, high) == values
        if inside.sum() < 0.9 * (~np.isnan(values)).sum():
            raise InputError(f"Over a tenth of {quoted(name)} is outside its --bounds. Widen them.")
        found[name] = low, high
    return found
