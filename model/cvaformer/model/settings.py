"""The shape of a network: with its weights, all that is needed to build it again."""

from typing import Any, Literal

from pydantic import Field

from cvaformer.data.record import Record


class StepHeadSettings(Record):
    members: int = Field(default=3, ge=1)  # heads that are trained side by side and averaged
    width: int = Field(default=64, ge=1)
    # Training sets these two from the table.
    lags: tuple[tuple[int, int], ...] = ()  # (season, how many of them to look back)
    calendar: tuple[bool, bool, bool] = (False, False, False)  # time of day, weekday, month


class NetworkSettings(Record):
    architecture: Literal["cvaformer"] = "cvaformer"
    backbone: str = "openai-community/gpt2"
    backbone_config: dict[str, Any] = Field(default_factory=dict)  # so that loading needs no hub
    blocks: int = Field(default=6, ge=1)
    prototypes: int = Field(default=500, ge=1)
    kernels: tuple[int, ...] = (1, 3, 7, 13, 25, 49)
    lora_rank: int = Field(default=8, ge=1)
    lora_alpha: int = 16
    dropout: float = Field(default=0.3, ge=0, lt=1)
    step_head: StepHeadSettings | None = None  # with it come the linear path and the blend
