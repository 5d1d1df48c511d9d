"""Everything that a checkpoint says of itself."""

from datetime import datetime
from typing import Any

from pydantic import Field

from cvaformer.data.layout import Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.record import Record
from cvaformer.model.networks.settings import NetworkSettings
from cvaformer.model.quantiles import Calibration

FORMAT = 1
LARGEST_FAST_CHANGE = 0.005  # of the validation MAE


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


class CurvePoint(Record):
    stage: str
    step: int
    training_loss: float
    validation_loss: float


class FastCheck(Record):
    """The MAE of the same validation windows at each precision, in the units of a `Score`."""

    windows: int
    exact_mae: float
    fast_mae: float

    @property
    def passed(self) -> bool:
        return abs(self.fast_mae - self.exact_mae) < LARGEST_FAST_CHANGE * self.exact_mae


class Manifest(Record):
    format: int = FORMAT
    created: datetime
    layout: Layout
    network: NetworkSettings
    calibration: Calibration
    parts: dict[str, float]  # each part's weight in `forecast`
    scores: Scores | None  # None when --split left no test rows
    statistics: dict[str, Statistics]
    rows: int  # fitted
    fitted_through: str | int
    used_through: str | int  # later than fitted_through when --split kept validation rows apart
    used_through_by_id: dict[str, str | int]  # the ids for which it is earlier
    table_options: TableOptions
    data_fingerprint: str
    recipe: dict[str, Any]  # the preset as it was run
    seed: int
    ridge_penalty: float
    parent: str | None = None  # NAME:VERSION, when training continued from a checkpoint
    fast: FastCheck | None = None  # None when the network is too small to gain from 8 bits
    bfloat16: FastCheck | None = None  # None when the training device had none
    curves: tuple[CurvePoint, ...]
    libraries: dict[str, str]
    files: dict[str, str] = Field(default_factory=dict)  # name: SHA-256
