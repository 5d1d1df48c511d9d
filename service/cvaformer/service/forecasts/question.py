"""What is kept of a request while it waits: its window, and what to put in the answer."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from cvaformer.api.schemas import Extra, ForecastRequest
from cvaformer.data.time.stamps import Anchor
from cvaformer.data.windows import Windows
from cvaformer.model.quantiles import check_levels
from cvaformer.service.forecasts.window import WindowBuilder

DEFAULT_EXTRAS: tuple[Extra, ...] = ("branches", "gate", "priors")


@dataclass(slots=True)
class Question:
    window: Windows
    anchor: Anchor | None
    warnings: list[str]
    id: str | None
    horizon: int
    levels: tuple[float, ...]
    extras: Collection[Extra]
    track: bool

    @classmethod
    def of(cls, request: ForecastRequest, builder: WindowBuilder, trained_horizon: int) -> Self:
        horizon = request.horizon or trained_horizon
        return cls(
            *builder.build(request, horizon),
            id=request.id,
            horizon=horizon,
            levels=check_levels(request.quantiles) if request.quantiles else (),
            extras=DEFAULT_EXTRAS if request.include is None else request.include,
            track=request.track,
        )

    @property
    def steps(self) -> int:
        return int(self.window.future.shape[-1])

    @property
    def scorable(self) -> bool:
        """Whether a later request can bring the actuals of this forecast."""
        return self.track and self.id is not None and self.anchor is not None
