"""What is kept of a request while it waits: its window, and what to put in the answer."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from cvaformer.api.schemas import Extra, ForecastRequest
from cvaformer.data.time.stamps import Anchor
from cvaformer.data.windows import Windows
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.pipeline import Query
from cvaformer.model.quantiles import check_levels
from cvaformer.model.totals import check_run
from cvaformer.service.forecasts.text import Labels
from cvaformer.service.forecasts.window import WindowBuilder

DEFAULT_EXTRAS: tuple[Extra, ...] = ("branches", "gate", "priors")


@dataclass(slots=True, eq=False)
class Question:
    window: Windows
    anchor: Anchor | None
    warnings: list[str]
    id: str | None
    query: Query
    extras: Collection[Extra]
    track: bool
    scorable: bool  # whether a later request can bring the actuals of this forecast
    total_over: int | None = None

    @classmethod
    def of(
        cls,
        request: ForecastRequest,
        builder: WindowBuilder,
        ensemble: Ensemble,
        live: bool,
        labels: Labels,
    ) -> Self:
        """`live` says that the service scores its forecasts, for which it needs their intervals."""
        horizon = request.horizon or max(ensemble.layout.horizon, request.total_over or 0)
        window, anchor, warnings = builder.build(request, horizon, labels)
        warnings += check_run(request.total_over, horizon)
        extras = DEFAULT_EXTRAS if request.include is None else request.include
        scorable = live and request.track and request.id is not None and anchor is not None
        outputs: set[str] = {"gate" if extra == "gate_full" else extra for extra in extras}
        outputs.update(
            ensemble.members if "members" in extras else (),
            ["quantiles"] * bool(scorable or request.total_over),
        )
        levels = check_levels(request.quantiles) if request.quantiles else ()
        query = Query(horizon, levels, frozenset(outputs))
        return cls(
            window,
            anchor,
            warnings,
            request.id,
            query,
            extras,
            request.track,
            scorable,
            request.total_over,
        )

    @property
    def steps(self) -> int:
        return int(self.window.future.shape[-1])
