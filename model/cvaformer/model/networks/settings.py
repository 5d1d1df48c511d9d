"""The shape of a network: with its weights, all that is needed to build it again."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cvaformer.data.record import Record
from cvaformer.data.wording import counted, quoted

Architecture = Literal["cvaformer", "sellm"]
CVAFORMER_ONLY = ("kernels", "causal_module", "causal_mask", "step_head")


class Lead(Record):
    """`target` follows what `leader` did `lag` steps before."""

    target: str
    leader: str
    lag: int

    def __str__(self) -> str:
        return f"{quoted(self.target)} follows {quoted(self.leader)} by {counted(self.lag, 'step')}"


class StepHeadSettings(Record):
    members: int = Field(default=2, ge=1)  # heads that are trained side by side and averaged
    width: int = Field(default=64, ge=1)


class FittedStepHeads(StepHeadSettings):
    """With what fitting found."""

    lags: tuple[tuple[int, int], ...]  # (season, how many of them to look back)
    leads: tuple[Lead, ...] = ()


class TSCCSettings(Record):
    """Each switch that is off is one of SE-LLM's ablations."""

    nearest: int = Field(default=32, ge=1)  # prototypes that make a token's prior
    cross_attention: bool = True  # off: the token is concatenated with its nearest prototypes
    anomaly_vae: bool = True
    prior: bool = True
    gated_fusion: bool = True  # off: one linear layer


class SELLMSettings(Record):
    # The look-back is cut into this many segments, or fewer so that none is below the horizon.
    tokens: int = Field(default=7, ge=1)
    hidden: int = Field(default=256, ge=1)  # width inside the encoder and the decoder
    activation: Literal["tanh", "relu"] = "tanh"
    space: Literal["principal", "learned", "free"] = "principal"
    tscc: TSCCSettings | Literal[False] = TSCCSettings()  # not None, which TOML cannot write
    adapter: Literal["time", "lora", "none"] = "time"
    adapter_width: int = Field(default=64, ge=0)  # of its wider LSTM; 0 is the backbone's width


class NetworkSettings(Record):
    architecture: Architecture = "cvaformer"
    backbone: str = "openai-community/gpt2"
    blocks: int = Field(default=6, ge=0)
    random_blocks: bool = False  # an ablation: frozen as usual, but never pretrained
    prototypes: int = Field(default=500, ge=1)
    lora_rank: int = Field(default=8, ge=1)  # also the Time-Adapter's
    lora_alpha: int = 16
    dropout: float = Field(default=0.1, ge=0, lt=1)
    kernels: tuple[int, ...] = (1, 3, 7, 13, 25, 49)
    causal_module: bool = True  # off: whole tokens are aligned, with no gate or invariance loss
    causal_mask: bool = False  # on: in the blocks, a variable reads only those named before it
    step_head: StepHeadSettings = StepHeadSettings()
    sellm: SELLMSettings | None = None

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if (self.architecture == "sellm") != (self.sellm is not None):
            raise ValueError("choose SE-LLM and its settings with --architecture sellm")
        for name in CVAFORMER_ONLY if self.sellm else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"SE-LLM has no {name}")
        return self


class FittedNetwork(NetworkSettings):
    """With what fitting read from the backbone, so that loading needs no hub."""

    backbone_config: dict[str, Any]
    backbone_revision: str | None
    word_size: float = 1.0  # the deviation of its word table


class FittedPretrained(Record):
    """What a member needs to know of a pretrained network."""

    source: str
    revision: str | None
    patch: int  # steps in one token
    longest_horizon: int
    context: int | None = None  # the rows that it reads; None is all of a window's

    def tokens(self, variables: int, rows: int, horizon: int) -> int:
        """Of one window."""
        return variables * (-(-rows // self.patch) + 1 + -(-horizon // self.patch))
