"""Fitting a network: on the training rows with validation, then once more on all rows."""

import math
from dataclasses import dataclass, field

import torch

from cvaformer.data.arrays import Floats
from cvaformer.model.checkpoints.manifest import CurvePoint
from cvaformer.model.networks.blend import Blend
from cvaformer.model.networks.loading import Network
from cvaformer.training.combine.weights import choose_weights
from cvaformer.training.config.recipe import Recipe, Stage, StepStage, changed
from cvaformer.training.fit.leads import add_leads
from cvaformer.training.fit.loop import Loop, Surroundings
from cvaformer.training.fit.objectives import objective_for
from cvaformer.training.members.linear import fit_ridge, tune_ridge
from cvaformer.training.samples.examples import ExampleSource

REFIT_RATE = 0.5  # of the stage's learning rate: the weights are already near their place


@dataclass
class Fitter:
    network: Network
    recipe: Recipe
    surroundings: Surroundings
    penalty: float = 0.0  # the ridge's
    ridge: Floats = field(init=False)  # (lookback, horizon)
    curves: list[CurvePoint] = field(default_factory=list)

    def fit(self, training: ExampleSource, validation: ExampleSource, seconds: float) -> None:
        """Choose everything by the validation rows."""
        ridge, self.penalty = tune_ridge(training, validation)
        self._set_ridge(ridge)
        for name, stage in self.recipe.stages.items():
            loop = self._loop(name, stage, training, validation)
            loop.run(seconds * self._share(stage))
            self.curves += loop.curve
        if isinstance(self.network, Blend):
            tokens, device = self.recipe.held_out_tokens, self.surroundings.device
            choose_weights(self.network, validation, tokens, device)
            leads = add_leads(self.network, training, validation, tokens, device)
            self.recipe = changed(self.recipe, {"network": {"leads": leads}})

    def refit(self, everything: ExampleSource, seconds: float, weight: float = 1.0) -> None:
        """Carry on from the chosen weights, for a share of the steps that did best before.

        `weight` is how much these rows count, from 0 to 1, against what was learned before.
        """
        self._set_ridge(weight * fit_ridge(everything, self.penalty) + (1 - weight) * self.ridge)
        for name, stage in self.recipe.stages.items():
            curve = [point for point in self.curves if point.stage == name]
            best = min(curve, key=lambda point: point.validation_loss)
            if steps := math.ceil(best.step * stage.refit * weight):
                gentler = stage.model_copy(
                    update={"learning_rate": stage.learning_rate * REFIT_RATE}
                )
                loop = self._loop(f"refit {name}", gentler, everything, None, steps)
                loop.run(seconds * self._share(stage))

    def _loop(
        self,
        name: str,
        stage: Stage,
        training: ExampleSource,
        validation: ExampleSource | None,
        steps: int | None = None,
    ) -> Loop:
        torch.manual_seed(self.surroundings.seed)  # an objective may have weights of its own
        if isinstance(self.network, Blend):
            # The branches' stage runs the heads too, but has no use for their gradient.
            self.network.step_heads.requires_grad_(isinstance(stage, StepStage))
        objective = objective_for(self.network, stage)
        if isinstance(stage, StepStage):
            # Variables that the heads never read would crowd the targets out of each batch.
            training = training.without_past_only()
            validation = validation and validation.without_past_only()
        return Loop(name, stage, objective, training, validation, self.surroundings, steps)

    def _share(self, stage: Stage) -> float:
        return stage.time_share / sum(each.time_share for each in self.recipe.stages.values())

    def _set_ridge(self, ridge: Floats) -> None:
        self.ridge = ridge
        if isinstance(self.network, Blend):
            self.network.linear.copy_(torch.from_numpy(ridge))
