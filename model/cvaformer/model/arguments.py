"""The keywords that `Forecaster` and `Client` share. Each is a flag of the same name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypedDict

from cvaformer.data.any_table import read_any_table
from cvaformer.data.errors import InputError
from cvaformer.data.layout import as_horizon
from cvaformer.data.options import TableOptions
from cvaformer.data.roles import as_names
from cvaformer.data.sources import Source
from cvaformer.data.table import Table
from cvaformer.model.quantiles import as_levels

LEVEL = 0.999


class _Common(TypedDict, total=False):
    options: TableOptions | None
    ids: Sequence[str] | None
    # These three are for the model `pretrained`. A trained model has its own.
    targets: Sequence[str] | None
    known: Sequence[str] | None
    holidays: str | None


class TableArguments(_Common, total=False):
    horizon: int | None


class ForecastArguments(TableArguments, total=False):
    quantiles: Sequence[float]
    total_by: str | Sequence[str] | None
    total_over: int | None


class AnomalyArguments(_Common, total=False):
    level: float | None
    since: object


@dataclass(frozen=True)
class Asked:
    """Any of those keywords, checked."""

    options: TableOptions | None
    ids: tuple[str, ...]
    targets: tuple[str, ...]
    known: tuple[str, ...]
    holidays: str | None
    horizon: int | None
    levels: tuple[float, ...]
    total_by: tuple[str, ...]
    total_over: int | None
    level: float
    since: str | None

    @classmethod
    def of(cls, kind: Any, given: Mapping[str, Any]) -> Self:
        """`kind` is the one of the classes above that says which keywords there may be."""
        if kind and (unknown := given.keys() - kind.__optional_keys__):
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        given = {name: value for name, value in given.items() if value is not None}
        if not 0.9 <= (level := float(given.get("level", LEVEL))) <= 1 - 1e-12:
            raise InputError(f"level must be at least 0.9 and under 1, such as {LEVEL}.")
        names: Any = {n: as_names(given.get(n)) for n in ("ids", "targets", "known", "total_by")}
        steps: Any = {
            n: as_horizon(given[n], n) if n in given else None for n in ("horizon", "total_over")
        }
        return cls(
            options=given.get("options"),
            holidays=",".join(as_names(given.get("holidays"))) or None,
            levels=as_levels(given.get("quantiles", ())),
            level=level,
            since=str(given["since"]) if "since" in given else None,
            **names,
            **steps,
        )

    @property
    def totals(self) -> bool:
        return bool(self.total_by) or self.total_over is not None

    def steps(self, trained: int) -> int:
        """The horizon: by default the trained one, or as far as one total needs."""
        return max(trained, self.total_over or 0) if self.horizon is None else self.horizon

    def read_any(
        self, source: Source | Table
    ) -> tuple[Table, tuple[str, ...], tuple[str, ...], int]:
        """As `read_any_table`, for the model `pretrained`."""
        return read_any_table(source, self.options, self.targets, self.known, self.horizon)
