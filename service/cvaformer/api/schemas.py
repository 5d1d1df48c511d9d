"""The bodies of requests and answers. Requests are checked by these; answers are described."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from cvaformer.api import limits
from cvaformer.data.options import TableOptions
from cvaformer.model.checkpoints.manifest import Scores
from cvaformer.model.dependence import Dependence
from cvaformer.model.engines.engine import Precision
from cvaformer.model.quantiles import LEVELS

Extra = Literal["branches", "gate", "gate_full", "priors", "members"]
Point = Literal["median", "mean", "mixed"]
Text = Annotated[str, Field(max_length=limits.MAX_ID_LENGTH)]
_ROWS = Field(max_length=limits.MAX_ROWS, fail_fast=True)
Column = Annotated[
    Annotated[list[float | None], _ROWS] | Annotated[list[Text | bool | None], _ROWS],
    Field(union_mode="left_to_right"),
]
Columns = Annotated[dict[str, Column], Field(max_length=limits.MAX_VARIABLES, fail_fast=True)]
Stamps = Annotated[list[str | int], Field(max_length=limits.MAX_ROWS, fail_fast=True)]
Level = Annotated[float, Field(ge=LEVELS[0], le=LEVELS[-1])]
Levels = Annotated[list[Level], Field(max_length=limits.MAX_QUANTILES, fail_fast=True)]
Version = Annotated[int, Field(ge=1, lt=10**9)]
ByTarget = dict[str, list[float]]


class Body(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class ForecastRequest(Body):
    history: Columns
    """Each variable's values: oldest first, equal lengths, in your own units. null is missing.

    Text and booleans are taken wherever training read them.
    """
    end: str | int | None = None
    """The time of the last row, in ISO 8601; an integer if the model's table had no dates."""
    timestamps: Stamps | None = None
    """The time of every row, in place of `end`. Rows may then be unsorted or absent."""
    timezone: Annotated[str, Field(max_length=64)] | None = None
    """An IANA name. Default: the checkpoint's."""
    model: Annotated[str, Field(max_length=100)] | None = None
    """Default: the only model, or the service's default one."""
    version: Version | None = None
    """Default: the promoted version."""
    id: Annotated[str, Field(max_length=limits.MAX_ID_LENGTH)] | None = None
    """The series' name. It is echoed, and lets the service score its earlier forecasts."""
    horizon: Annotated[int, Field(ge=1)] | None = None
    """Steps to forecast, up to eight times the trained horizon, which is the default.

    The model `pretrained` has no default.
    """
    freq: Annotated[str, Field(max_length=1000)] | None = None
    """For the model `pretrained`: the step between rows, such as h. Default: from `timestamps`."""
    targets: Annotated[list[str], Field(max_length=limits.MAX_VARIABLES, fail_fast=True)] | None = (
        None
    )
    """For the model `pretrained`: the variables to forecast. Default: all but those in `future`."""
    holidays: Annotated[str, Field(max_length=200)] | None = None
    """For the model `pretrained`: whose public holidays to read, such as US or DE-BY."""
    static: Annotated[dict[str, Text | float | bool | None], Field(max_length=100)] | None = None
    """The series' attributes, if the model was trained with --static."""
    total_over: Annotated[int, Field(ge=1)] | None = None
    """Answer the total of each run of this many steps, dated at its first, with its quantiles."""
    quantiles: Levels | None = None
    """The levels to answer beside the forecast."""
    future: Columns | None = None
    """The known variables' values: one for each step, or any span with `future_timestamps`."""
    future_timestamps: Stamps | None = None
    """The time of every row of `future`."""
    include: Annotated[list[Extra], Field(max_length=16, fail_fast=True)] | None = None
    """What to answer beside the forecast. Default: branches, gate and priors."""
    track: bool = True
    """false keeps a what-if request out of the live accuracy and drift figures."""


class AnomalyRequest(ForecastRequest):
    level: float | None = None
    """The least score that is reported. Default: 0.999."""
    since: Text | int | None = None
    """Report from this time on. Earlier rows are still learned from."""


class BatchRequest(Body):
    requests: list[ForecastRequest] = Field(max_length=limits.MAX_BATCH_ITEMS)
    """Each is answered as it would be alone. One that is malformed fails by itself."""


class Priors(Body):
    """Over the look-back window, in your own units."""

    mean: float
    std: float
    """The population deviation."""
    slope: float
    """The change in one step."""


class Branches(Body):
    temporal: ByTarget
    textual: ByTarget


class MemberForecast(Body):
    weight: float
    weights: ByTarget = Field(default_factory=dict)
    """For each step, if the weight differs by target or step. `weight` is then their mean."""
    forecast: ByTarget


class Forecast(Body):
    model: str
    version: int
    id: str | None
    timestamps: list[str | int] | None
    """The time of each step; null if the request gave neither `end` nor `timestamps`."""
    forecast: ByTarget
    """The numbers to act on."""
    point: Point
    """What they are. If they are mixed, `mean_targets` in /models names the means."""
    quantiles: dict[str, ByTarget] = Field(default_factory=dict)
    """By level, if any was asked for."""
    branches: Branches | None = None
    """If included, and the network has them."""
    gate: dict[str, float] = Field(default_factory=dict)
    """The mean of each target's gate weights, if included."""
    gate_full: ByTarget = Field(default_factory=dict)
    """All of each target's gate weights, if included."""
    members: dict[str, MemberForecast] = Field(default_factory=dict)
    """Each member's own forecast and its weight in `forecast`, if included."""
    priors: dict[str, Priors] = Field(default_factory=dict)
    """By variable, if included."""
    warnings: list[str]


class Explanation(Body):
    model: str
    version: int
    id: str | None
    timestamps: list[str | int] | None
    forecast: ByTarget
    contributions: dict[str, ByTarget]
    """By target and source. They add up to the forecast."""
    warnings: list[str]


class Anomaly(Body):
    timestamp: str | int
    """The row's place in the history, from 0, if the request has no times."""
    variable: str
    actual: float
    expected: float
    lower: float
    upper: float
    score: float


class Anomalies(Body):
    model: str | None
    """null for `pretrained` if the folder lacks it. Its search needs no network."""
    version: int | None
    id: str | None
    anomalies: list[Anomaly]
    warnings: list[str]


class Problem(Body):
    code: str
    message: str
    """The cause and the cure."""


class Failure(Body):
    error: Problem


class BatchResults(Body):
    results: list[Forecast | Failure]
    """In the order of `requests`."""


class ModelVersions(Body):
    name: str
    versions: list[int]
    promoted: int | None
    refused: str | None
    """Why the promoted version is not being served."""


class ModelDetails(ModelVersions):
    version: int
    """The version that the other fields describe: by default, the one being served."""
    created: datetime
    trained: bool
    """false for the model `pretrained`, which takes any variables and any frequency."""
    variables: list[str]
    """What `history` must hold."""
    targets: list[str]
    known: list[str]
    """What `future` must hold."""
    static: list[str]
    """What `static` must hold."""
    holidays: list[str]
    lookback: int
    horizon: int
    max_horizon: int
    cost: int
    """Of one forecast, in tokens. For `pretrained`, that of one variable with a whole look-back."""
    frequency: str
    timezone: str | None
    fitted_through: str | int
    point: Point
    mean_targets: list[str]
    """The targets whose `forecast` is a mean. The others' is a median."""
    parts: dict[str, float]
    """Each part's weight in `forecast`."""
    scores: Scores | None
    dependence: Dependence | None
    """How its errors move together, from which the client makes totals."""
    table_options: TableOptions
    """How the training table was read."""
    engine: str
    device: str
    precision: Precision
    """The one that runs: exact, if fast was asked for and this version or device lacks it."""
    example: dict[str, Any]
    """A request for /forecast that works, with made-up values."""


class ModelList(Body):
    default: str | None
    """The model of a request that names none."""
    models: list[ModelDetails | ModelVersions]
    """A model that has no version in service lists only its versions."""


class Status(Body):
    status: Literal["ok"] = "ok"
