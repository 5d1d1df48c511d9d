"""One version of a model: loaded, checked and warm."""

import copy
import time
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakValueDictionary

from cvaformer.api.schemas import Extra, ForecastRequest
from cvaformer.data.errors import InputError
from cvaformer.data.layout import MAX_ROUNDS
from cvaformer.data.roles import check_holidays, check_roles
from cvaformer.data.windows import Windows
from cvaformer.model.checkpoints.checkpoint import Checkpoint, CheckpointError
from cvaformer.model.engines.engine import FAST_GRAPH, GRAPH
from cvaformer.model.forecaster import Forecaster
from cvaformer.model.untrained import NAME
from cvaformer.service.forecasts.answers import answer_all
from cvaformer.service.forecasts.any_table import Shape
from cvaformer.service.forecasts.question import Question
from cvaformer.service.forecasts.text import Labels, labels_in
from cvaformer.service.forecasts.window import WindowBuilder
from cvaformer.service.registry.example import example_request
from cvaformer.service.settings import ServeSettings

NAME_VALUES = 8  # a list's name and the objects around it take the room of this many values

Signature = frozenset[tuple[str, int, int]]


class _NumPy(NamedTuple):
    """Stands in for the engine of a model that has no network."""

    name: str = "numpy"
    device: str = "cpu"
    precision: str = "exact"


class ServedModel:
    def __init__(self, checkpoint: Checkpoint, settings: ServeSettings) -> None:
        self.name, self.version = checkpoint.name, checkpoint.version
        self.manifest, self.layout = checkpoint.manifest, checkpoint.manifest.layout
        self.signature = signature_of(checkpoint.folder)
        self.last_used = time.monotonic()
        self.example = example_request(checkpoint)
        self._builder = WindowBuilder(self.layout, self.manifest.table_options)
        # The variables of `pretrained` have no scale or range to be scored and watched by.
        self.live = settings.live_megabytes > 0 and self.manifest.trained
        self._shaped: WeakValueDictionary[Shape, Self] = WeakValueDictionary()
        try:
            self.forecaster = Forecaster(
                checkpoint, settings.device, settings.engine, settings.precision, settings.threads
            )
            self._gate_width = self._warm_up(checkpoint)
        except (InputError, OSError):
            raise
        except Exception as error:  # an engine has exception classes of its own
            raise CheckpointError(f"{checkpoint} is refused: its network does not run.") from error
        ensemble = self.forecaster.ensemble
        self.cost = ensemble.cost({*ensemble.members})
        # `pretrained` is laid out for each length already.
        least = ensemble.cost({*ensemble.members}, 1)
        self._cost_varies = self.manifest.trained and least < self.cost
        # For /models and the metrics: that of a network that runs fast, or else of any.
        self.engine = max(ensemble.engines, key=lambda e: e.precision == "fast", default=_NumPy())
        self.size = self._size(checkpoint)

    def for_request(self, request: ForecastRequest, *, some_targets: bool = False) -> Self:
        """Itself, or `pretrained` laid out for that request. Like requests share one layout."""
        if self.manifest.trained:
            check_roles(self.layout.targets, (), None if some_targets else request.targets, None)
            check_holidays(self.layout.holidays, request.holidays)
            if request.freq and not self.layout.grid.is_called(request.freq):
                raise InputError(f"This model's frequency is {self.layout.grid}. Leave freq out.")
            return self
        if (shaped := self._shaped.get(shape := Shape.of(request))) is None:
            shaped = copy.copy(self)
            shaped.forecaster = self.forecaster.for_shape(*shape)
            shaped.layout, shaped.cost = (
                shaped.forecaster.layout,
                shaped.forecaster.ensemble.cost(set()),
            )
            shaped._builder = WindowBuilder(shaped.layout, self.manifest.table_options)
            self._shaped[shape] = shaped
        return shaped

    def question(self, request: ForecastRequest) -> Question:
        labels = self.labels(request)
        return Question.of(request, self._builder, self.forecaster.ensemble, self.live, labels)

    def cost_of(self, window: Windows) -> int:
        """Of one round. Rows are rounded up, so that histories of like length share a batch."""
        if not self._cost_varies:
            return self.cost
        rows = 2 ** (window.rows_at_last(self.layout) - 1).bit_length()
        return self.forecaster.ensemble.cost({*self.manifest.members}, rows)

    def labels(self, request: ForecastRequest) -> Labels:
        trained = self.manifest.trained
        return self.manifest.table_options.labels if trained else labels_in(request, self.layout)

    def trial(self) -> Question:
        """The example, which a sound engine always answers."""
        include: list[Extra] = ["gate_full", "branches", "members"]
        return self.question(ForecastRequest(**self.example, quantiles=[0.5], include=include))

    def answer_values(self, question: Question) -> int:
        """About how many numbers the answer holds."""
        horizon, extras = question.query.horizon, question.extras
        curves = 1 + len(question.query.levels) + 2 * ("branches" in extras)
        curves += 2 * len(self.manifest.members) * ("members" in extras)
        per_target = (horizon + NAME_VALUES) * curves + self._gate_width * ("gate_full" in extras)
        return len(self.layout.targets) * per_target + horizon

    def details(self) -> dict[str, Any]:
        """This version's part of `schemas.ModelDetails`."""
        of_layout = {"variables", "targets", "known", "mean_targets", "lookback", "horizon"}
        of_manifest = {"created", "trained", "fitted_through", "parts", "scores", "table_options"}
        holidays = self.layout.holidays
        details = {
            "version": self.version,
            "cost": self.cost,
            **self.layout.given.model_dump(include=of_layout | {"frequency", "timezone"}),
            "static": [*self.layout.static],
            "holidays": holidays.places if holidays else (),
            "max_horizon": MAX_ROUNDS * self.layout.horizon,
            "point": self.layout.point,
            **self.manifest.model_dump(include=of_manifest | {"dependence"}),
            "engine": self.engine.name,
            "device": self.engine.device,
            "precision": self.engine.precision,
            "example": self.example,
        }
        if not self.manifest.trained:
            longest = self.manifest.members[NAME].fitted["longest_horizon"]
            details |= {"variables": [], "targets": [], "horizon": longest}
            details["max_horizon"] = MAX_ROUNDS * longest
        return details

    def _size(self, checkpoint: Checkpoint) -> int:
        """A member's files take about as much room in memory, of a network its graph's alone."""
        size = 0
        for name, member in self.forecaster.ensemble.members.items():
            engine, files = member.engine, checkpoint.member(name).files
            in_8_bits = engine and engine.precision == "fast" and engine.device == "cpu"
            start = FAST_GRAPH if in_8_bits else GRAPH if engine else ""
            size += sum(path.stat().st_size for path in files if path.name.startswith(start))
        return size

    def _warm_up(self, checkpoint: Checkpoint) -> int:
        """Answer the example, which also shows how many gate weights a target has."""
        (answer,) = answer_all(self.forecaster, [self.trial()])
        if isinstance(answer, Exception):
            raise CheckpointError(f"{checkpoint} is refused: it fails on its example. {answer}")
        return max(map(len, answer.get("gate_full", {}).values()), default=0)


def signature_of(folder: Path) -> Signature:
    """Changes whenever a version's files do, as when a half-made copy is finished."""
    try:
        found = ((str(path), path.stat()) for path in folder.rglob("*"))
        return frozenset((name, status.st_size, status.st_mtime_ns) for name, status in found)
    except OSError:
        return frozenset()
