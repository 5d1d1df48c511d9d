"""How a network is trained. A stage is one run of the training loop."""

from typing import Literal

from pydantic import Field

from cvaformer.data.record import Record

# For the targets whose forecast is a median. A mean is always trained by its squared error.
Loss = Literal["l1", "smooth_l1", "smape"]


class Stage(Record):
    """A round is the steps between two looks at the validation rows."""

    learning_rate: float = Field(gt=0)
    ramp_steps: int = Field(default=1, ge=1)  # over which the rate rises at first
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
    # Share of those windows in slow motion, for a model that will meet finer rows than its own.
    slowed: float = Field(default=0.0, ge=0, le=1)
    refit: float = Field(default=0.5, ge=0)  # steps on all rows, as a share of those that did best
    time_share: float = Field(default=1.0, gt=0)  # of --time-limit, relative to the other stages


class BranchStage(Stage):
    """Trains CVAformer: supervised + consistency + invariance."""

    loss: Loss = "l1"
    # The embedding first trains alone, which is far cheaper, for this many times the steps.
    warm_up: int = Field(default=10, ge=0)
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
