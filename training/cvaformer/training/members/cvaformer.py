"""Fitting CVAformer."""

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
from cvaformer.training.fit.neural import NetworkFitter
from cvaformer.training.fit.objectives.branches import BranchObjective
from cvaformer.training.samples.examples import ExampleSource

ATTENTION_TOKENS = 256


class CVAformerFitter(NetworkFitter):
    member_type, objective_type, stage_name = CVAformerMember, BranchObjective, "branches"

    class Settings(Record):
        network: NetworkSettings = NetworkSettings()
        branches: BranchStage

    def start(self, settings: Settings) -> tuple[CVAformer, FittedNetwork]:
        given = self.context.recipe.given.get("network", ())
        return start_network(CVAformer, self.layout, settings.network, given)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        """The attention map is stored too, so that a report needs no torch."""
        record = super().save(folder, sample)
        if self.fitted["blocks"] and len(self.layout.columns) > 1:
            inputs = Inputs.from_arrays(sample.few(ATTENTION_TOKENS).prepared.inputs, "cpu")
            with torch.inference_mode():
                np.save(folder / ATTENTION, self.network.attention(inputs).mean(dim=(0, 1)).numpy())
        return record


FITTER = CVAformerFitter
