"""Fitting the step heads, and then the leads that correct them."""

from pathlib import Path
from typing import Any

import torch

from cvaformer.data.record import Record
from cvaformer.model.members.neural import StepsMember
from cvaformer.model.networks.settings import FittedStepHeads, NetworkSettings
from cvaformer.model.networks.step_head import StepHeads
from cvaformer.training.config.plan import LAGS_OF_SEASON
from cvaformer.training.config.stages import StepStage
from cvaformer.training.fit.leads import add_leads
from cvaformer.training.fit.neural import NetworkFitter
from cvaformer.training.fit.objectives.steps import StepObjective
from cvaformer.training.members.linear import RidgeFitter
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource


class StepsFitter(NetworkFitter):
    member_type, objective_type, stage_name = StepsMember, StepObjective, "steps"

    class Settings(Record):
        network: NetworkSettings = NetworkSettings()
        steps: StepStage

    def start(self, settings: Settings) -> tuple[StepHeads, FittedStepHeads]:
        pairs = zip(self.layout.seasons or (1,), LAGS_OF_SEASON, strict=False)
        lags = tuple(
            (period, min(count, self.layout.lookback // period)) for period, count in pairs
        )
        fitted = FittedStepHeads(**settings.network.step_head.model_dump(), lags=lags)
        return StepHeads(self.layout, fitted), fitted

    def fit(self, training: ExampleSource, validation: ExampleSource, seconds: float) -> None:
        self._take_ridge()
        # Variables that the heads never read would crowd the targets out of each batch.
        super().fit(training.without_past_only(), validation.without_past_only(), seconds)
        self._remove_bias(training)
        tokens, device = self.context.recipe.held_out_tokens, self.context.device
        leads = add_leads(self.network, training, validation, tokens, device)
        self.fitted |= {"leads": [lead.model_dump() for lead in leads]}

    def refit(self, everything: ExampleSource, seconds: float, weight: float) -> None:
        self._take_ridge()
        super().refit(everything.without_past_only(), seconds, weight)
        self._remove_bias(everything, weight)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        findings = tuple(map(str, FittedStepHeads(**self.fitted).leads))
        return super().save(folder, sample) | {"findings": findings}

    @torch.no_grad()
    def _remove_bias(self, source: ExampleSource, weight: float = 1.0) -> None:
        """Rare large values pull too little in training, which leaves a mean about a tenth low."""
        if not self.layout.mean_targets:
            return
        error = size = torch.zeros_like(self.network.shortfall)
        for examples in source.thinned(self.context.recipe.held_out_tokens).in_order():
            batch = Batch.of(examples, self.context.device)
            error = error + batch.errors(self.network(batch.inputs)["forecast"]).sum(dim=(0, 2))
            size = size + (batch.unit * batch.scored).sum(dim=(0, 2))
        self.network.shortfall -= weight * error / size.clamp(min=1e-12)

    def _take_ridge(self) -> None:
        ridge = self.context.fitters["linear"]
        assert isinstance(ridge, RidgeFitter)
        self.network.ridge.copy_(torch.from_numpy(ridge.weights))


FITTER = StepsFitter
