"""Fitting a member that is a torch network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch

from cvaformer.data.record import Record
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.export.weights import write_weights
from cvaformer.model.members.member import Member
from cvaformer.model.members.neural import NetworkMember
from cvaformer.training.config.stages import Stage
from cvaformer.training.export.graphs import write_graphs
from cvaformer.training.export.precision import check_bfloat16
from cvaformer.training.fit.fitter import Fitter, RunContext
from cvaformer.training.fit.loop import Loop
from cvaformer.training.fit.objectives.objective import Objective
from cvaformer.training.samples.examples import ExampleSource

REFIT_RATE = 0.5  # of the stage's learning rate: the weights are already near their place


class Phase(NamedTuple):
    """One run of the training loop."""

    name: str
    stage: Stage
    objective_type: type[Objective]
    time_share: float = 1.0  # of its fitter's


class NetworkFitter(Fitter, ABC):
    learns = True
    member_type: ClassVar[type[NetworkMember]]
    objective_type: ClassVar[type[Objective]]
    stage_name: ClassVar[str]  # the field of `Settings` that holds its stage

    def __init__(self, kind: str, context: RunContext, parent: StoredMember | None = None) -> None:
        super().__init__(kind, context)
        settings = context.recipe.read(self.Settings)
        self.stage: Stage = getattr(settings, self.stage_name)
        self.time_share = self.stage.time_share
        self.curves = parent.record.curves if parent else ()
        torch.manual_seed(context.seed)
        if parent:
            self.network, self.fitted = self.member_type.load_module(parent), parent.record.fitted
        else:
            self.network, fitted = self.start(settings)
            self.fitted = fitted.model_dump(mode="json")
        self.network.to(context.device)

    @abstractmethod
    def start(self, settings: Any) -> tuple[Any, Record]:
        """A new network, and what `member_type.build` needs to build it again."""

    def fit(self, training: ExampleSource, validation: ExampleSource, seconds: float) -> None:
        for phase in self.phases():
            loop = self._loop(phase, training, validation)
            loop.run(seconds * phase.time_share)
            self.curves += tuple(loop.curve)

    def refit(self, everything: ExampleSource, seconds: float, weight: float) -> None:
        """Each phase again, for a share of the steps that did best before."""
        for phase in self.phases():
            own = (point for point in self.curves if point.stage == phase.name)
            best = min(own, key=lambda point: point.validation_loss)
            if steps := math.ceil(best.step * self.stage.refit * weight):
                rate = phase.stage.learning_rate * REFIT_RATE
                gentler = phase.stage.model_copy(update={"learning_rate": rate})
                again = phase._replace(name=f"refit {phase.name}", stage=gentler)
                self._loop(again, everything, None, steps).run(seconds * phase.time_share)

    def phases(self) -> Iterator[Phase]:
        """Each is trained before the next is asked for."""
        yield Phase(self.stage_name, self.stage, self.objective_type)

    def member(self) -> Member:
        return self.member_type(self.layout, TorchEngine(self.network, self.context.device))

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        bfloat16 = check_bfloat16(self.network, sample, self.context.device)
        write_weights(folder, self.network.cpu())
        fast = write_graphs(folder, self.network, sample)
        return {"fitted": self.fitted, "curves": self.curves, "fast": fast, "bfloat16": bfloat16}

    def _loop(
        self,
        phase: Phase,
        training: ExampleSource,
        validation: ExampleSource | None,
        steps: int | None = None,
    ) -> Loop:
        torch.manual_seed(self.context.seed)  # an objective may have weights of its own
        objective = phase.objective_type(self.network, phase.stage)
        return Loop(phase.name, phase.stage, objective, training, validation, self.context, steps)
