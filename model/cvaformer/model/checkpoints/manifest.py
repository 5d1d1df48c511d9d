"""Everything that a checkpoint says of itself."""

import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, computed_field

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.record import Record
from cvaformer.model.calibration import Calibration
from cvaformer.model.dependence import Dependence
from cvaformer.model.engines.engine import FastCheck

FORMAT = 2


class Score(Record):
    """Errors in deviations of the rows before those scored, so that variables can be averaged."""

    mse: float
    mae: float
    bias: float  # forecast less actual


class Scores(Record):
    """A backtest on rows that the model had not trained on."""

    first: str | int  # the first and last times scored
    last: str | int
    windows: int
    forecasters: dict[str, Score]  # "model", "last_value", "seasonal_naive", "ridge"
    coverage: float  # of the model's 80% interval


class Statistics(Record):
    """One variable over all the rows fitted, in the user's units."""

    mean: float
    std: float
    min: float
    max: float

    @property
    def width(self) -> float:
        """Of its range; at least a share of its level, so that a fixed price may still move."""
        return max(self.max - self.min, abs(self.mean) / 4)

    def familiar(self, *, known: bool) -> tuple[float, float]:
        """Members scale most variables by their window, but read a known one as it is."""
        margin = self.width * (0.5 if known else 1) or math.inf  # always 0 gives no scale
        # A positive variable in a much larger unit is near its range, but not near its size.
        tiny = self.min / 10 if self.min > self.max / 20 > 0 else -math.inf
        return max(self.min - margin, tiny), self.max + margin


class CurvePoint(Record):
    stage: str
    step: int
    training_loss: float
    validation_loss: float


class MemberRecord(Record):
    """A member's files are in a folder beside the manifest."""

    kind: str  # its key in `members.MEMBERS`
    folder: str
    weight: float = 0.0  # in `forecast`, on average
    weights: tuple[tuple[float, ...], ...] | None = None  # (target or 1, step or 1), if they differ
    gain: float | None = None  # the share of the held-out error that it spares the others
    milliseconds: float | None = None  # that a window took it in training
    fitted: dict[str, Any] = Field(default_factory=dict)  # what its kind needs to load it
    findings: tuple[str, ...] = ()  # what it learned that a user would want to know
    curves: tuple[CurvePoint, ...] = ()
    fast: FastCheck | None = None  # None when it is too small to gain from 8 bits
    bfloat16: FastCheck | None = None  # None when it or the training device cannot use that


class Manifest(Record):
    model_config = ConfigDict(extra="ignore")  # the computed fields are written too

    format: int = FORMAT
    created: datetime
    trained: bool = True  # off for the model `pretrained`, which takes any variables
    layout: Layout
    members: dict[str, MemberRecord]
    calibration: Calibration | None  # None when no rows could be held out
    dependence: Dependence | None = None  # likewise
    parts: dict[str, float]  # each part's weight in `forecast`, as users are told it
    scores: Scores | None  # None when there were no test rows
    notes: tuple[str, ...] = ()  # what training had to leave out, and why
    statistics: dict[str, Statistics]
    rows: int  # fitted
    fitted_through: str | int
    used_through: str | int  # later than fitted_through when --split kept validation rows apart
    used_through_by_id: dict[str, str | int]  # the ids for which it is earlier
    table_options: TableOptions
    data_fingerprint: str
    recipe: dict[str, Any]  # the preset as it was run
    seed: int
    parent: str | None = None  # NAME:VERSION, when training continued from a checkpoint
    libraries: dict[str, str]
    files: dict[str, str] = Field(default_factory=dict)  # path: SHA-256

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fast(self) -> FastCheck | None:
        return _worst(member.fast for member in self.members.values())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def bfloat16(self) -> FastCheck | None:
        return _worst(member.bfloat16 for member in self.members.values())

    def familiar_ranges(self) -> Floats:
        """(variable, lowest and highest) in `Layout.columns` order."""
        names, known = self.layout.columns, self.layout.known
        return np.array([self.statistics[name].familiar(known=name in known) for name in names])

    @property
    def curves(self) -> list[CurvePoint]:
        return [point for member in self.members.values() for point in member.curves]


def _worst(checks: Iterable[FastCheck | None]) -> FastCheck | None:
    return max(
        filter(None, checks),
        key=lambda c: (not c.passed, abs(c.fast_mae - c.exact_mae)),
        default=None,
    )
