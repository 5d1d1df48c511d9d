"""A recipe is data: a network's settings and the stages that train it."""

from typing import Any, Literal

from pydantic import Field, ValidationError

from cvaformer.data.errors import InputError
from cvaformer.data.record import Record
from cvaformer.model.networks.settings import NetworkSettings

Point = Literal["auto", "median", "mean"]
# For the targets whose forecast is a median. A mean is always trained by its squared error.
Loss = Literal["l1", "smooth_l1", "smape"]


class Stage(Record):
    """A round is the steps between two looks at the validation rows."""

    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    batch: int = Field(ge=1)  # windows
    # Fewer windows when they hold more variables than this.
    batch_tokens: int = Field(default=2048, ge=1)
    most_targets: int | None = Field(default=None, ge=1)  # each window draws this many at random
    # None: one pass over the windows.
    round_steps: int | None = Field(default=None, ge=1)
    passes: int = Field(default=1, ge=1)  # over the windows in a round, at most
    rounds: int = Field(ge=1)
    patience: int = Field(ge=1)  # rounds without a better validation loss
    # Decay of a moving average of the weights; 0 is none.
    average: float = Field(default=0.0, ge=0, lt=1)
    validation_tokens: int = Field(default=20_000, ge=1)
    # Share of windows cut short, and of windows undated.
    degrade: float = Field(default=0.0, ge=0, le=1)
    # How many windows are mixed, mirrored or reversed: 0 is none, and 1 the usual shares.
    variation: float = Field(default=0.0, ge=0, le=1)
    refit: float = Field(default=0.5, ge=0)  # steps on all rows, as a share of those that did best
    time_share: float = Field(default=1.0, gt=0)  # of --time-limit, relative to the other stages


class BranchStage(Stage):
    """Trains CVAformer: supervised + consistency + invariance."""

    loss: Loss = "l1"
    consistency: float = Field(default=1.0, ge=0)
    invariance: float = Field(default=0.01, ge=0)
    temperature: float = Field(default=0.07, gt=0)
    momentum: float = Field(default=0.999, ge=0, le=1)
    queue: int = Field(default=4096, ge=1)


class SegmentStage(Stage):
    """Trains SE-LLM to forecast what follows each segment."""

    loss: Loss = "l1"


class StepStage(Stage):
    """Trains the step heads by the pinball loss."""

    most_steps: int = Field(default=16, ge=1)  # each batch draws this many steps of the horizon


class Recipe(Record):
    lookback: int | None = Field(default=None, ge=4)  # None: from the frequency and the table
    whole_windows: bool = False  # train only on windows with a full look-back
    point: Point = "auto"  # unless --point says otherwise
    # Windows times variables, to blend, calibrate, score.
    held_out_tokens: int = Field(default=5000, ge=1)
    network: NetworkSettings
    steps: StepStage | None = None
    branches: BranchStage | None = None
    segments: SegmentStage | None = None

    @property
    def stages(self) -> dict[str, Stage]:
        named = {"steps": self.steps, "branches": self.branches, "segments": self.segments}
        return {name: stage for name, stage in named.items() if stage}


def changed(recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    try:
        result = Recipe.model_validate(_merged(recipe.model_dump(), changes))
    except ValidationError as error:
        first = error.errors()[0]
        where, what = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise InputError(f"Setting {where}: {what}.") from None
    if bool(result.segments) != bool(result.network.sellm) or (result.segments and result.branches):
        raise InputError("Settings under segments are SE-LLM's, and under branches CVAformer's.")
    if (result.steps is None) != (result.network.step_head is None):
        raise InputError("Settings steps and network.step_head go together: give both or neither.")
    return result


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for name, change in changes.items():
        if isinstance(change, dict) and isinstance(base.get(name), dict):
            merged[name] = _merged(base[name], change)
    return merged
