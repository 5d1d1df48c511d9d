"""The bounds that a user gives for targets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from cvaformer.data.errors import InputError
from cvaformer.data.layout import Bounds
from cvaformer.data.roles import variable_named
from cvaformer.data.table import Table
from cvaformer.data.wording import quoted

_BOUNDS = TypeAdapter(tuple[FiniteFloat | None, FiniteFloat | None])


def choose_bounds(
    table: Table, targets: Sequence[str], given: Mapping[str, Any]
) -> dict[str, Bounds]:
    """By target: (lowest, highest), with None for no bound."""
    found = {}
    for spelled, pair in given.items():
        name = variable_named(table, spelled, "--bounds")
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
