"""Fitting CVAformer."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cvaformer.data.record import Record
from cvaformer.model.members.neural import ATTENTION, CVAformerMember
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.cvaformer import CVAformer
from cvaformer.model.networks.settings import FittedNetwork, NetworkSettings
from cvaformer.training.config.stages import BranchStage
from cvaformer.training.fit.backbones import start_network
from cvaformer.training.fit.neural import NetworkFitter, Phase
from cvaformer.training.fit.objectives.branches import BranchObjective, EmbeddingObjective
from cvaformer.training.samples.examples import ExampleSource

ATTENTION_TOKENS = 256
WARM_UP_RATE = 2  # times the stage's
WARM_UP_TIME = 0.6  # of a time limit


class CVAformerFitter(NetworkFitter):
    member_type, objective_type, stage_name = CVAformerMember, BranchObjective, "branches"
    stage: BranchStage

    class Settings(Record):
        network: NetworkSettings = NetworkSettings()
        branches: BranchStage

    def start(self, settings: Settings) -> tuple[CVAformer, FittedNetwork]:
        given = self.context.recipe.given.get("network", ())
        return start_network(CVAformer, self.layout, settings.network, given)

    def phases(self) -> Iterator[Phase]:
        stage, share = self.stage, WARM_UP_TIME if self.stage.warm_up else 0
        if stage.warm_up:
            longer = {
                "learning_rate": stage.learning_rate * WARM_UP_RATE,
                "round_steps": stage.round_steps and stage.round_steps * stage.warm_up,
                "passes": stage.passes * stage.warm_up,
            }
            yield Phase("embedding", stage.model_copy(update=longer), EmbeddingObjective, share)
            self.network.textual_head.load_state_dict(self.network.temporal_head.state_dict())
        yield Phase(self.stage_name, stage, BranchObjective, 1 - share)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        """The attention map is stored too, so that a report needs no torch."""
        record = super().save(folder, sample)
        if self.fitted["blocks"] and len(self.layout.columns) > 1:
            inputs = Inputs.from_arrays(sample.few(ATTENTION_TOKENS).prepared.inputs, "cpu")
            with torch.inference_mode():
                np.save(folder / ATTENTION, self.network.attention(inputs).mean(dim=(0, 1)).numpy())
        return record


FITTER = CVAformerFitter
