"""What an ensemble says of a batch of windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from cvaformer.data.arrays import Bools, Floats

_STEPLESS = ("gate", "priors")


@dataclass(frozen=True)
class Prediction:
    """In the user's units and `Layout.columns` order. What was not asked for is None or empty."""

    forecast: Floats  # (window, target, step)
    quantiles: Floats | None  # (window, target, step, LEVELS)
    branches: dict[str, Floats]  # each (window, target, step)
    members: dict[str, Floats]  # each (window, target, step)
    gate: Floats | None  # (window, target, width)
    priors: Floats  # (window, variable, PRIORS)

    def part(self, windows: Any, steps: int | None = None) -> Self:
        def cut(name: str, arrays: list[Floats]) -> Any:
            return arrays[0][windows] if name in _STEPLESS else arrays[0][windows, :, :steps]

        return self._combine([self], cut)

    @classmethod
    def end_to_end(cls, rounds: Sequence[Self]) -> Self:
        """The gate and the priors are those of the first round."""

        def join(name: str, arrays: list[Floats]) -> Floats:
            return arrays[0] if name in _STEPLESS else np.concatenate(arrays, axis=2)

        return rounds[0] if len(rounds) == 1 else cls._combine(rounds, join)

    def is_finite(self) -> Bools:
        """(window,) JSON would turn any other number into null without a word."""
        finite = np.ones(len(self.forecast), bool)
        curves = (*self.branches.values(), *self.members.values())
        for part in (self.forecast, self.quantiles, self.gate, self.priors, *curves):
            if part is not None:
                finite &= np.isfinite(part).all(axis=tuple(range(1, part.ndim)))
        return finite

    @classmethod
    def _combine(cls, parts: Sequence[Self], combine: Callable[[str, list[Floats]], Any]) -> Self:
        def field(name: str, values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {key: combine(name, [each[key] for each in values]) for key in values[0]}
            return None if values[0] is None else combine(name, values)

        return cls(*(field(f.name, [getattr(p, f.name) for p in parts]) for f in fields(cls)))
