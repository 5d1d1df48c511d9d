"""Fitting SE-LLM."""

from cvaformer.data.record import Record
from cvaformer.model.members.neural import SELLMMember
from cvaformer.model.networks.sellm import SELLM
from cvaformer.model.networks.settings import FittedNetwork, NetworkSettings
from cvaformer.training.config.stages import SegmentStage
from cvaformer.training.fit.backbones import start_network
from cvaformer.training.fit.neural import NetworkFitter
from cvaformer.training.fit.objectives.segments import SegmentObjective


class SELLMFitter(NetworkFitter):
    member_type, objective_type, stage_name = SELLMMember, SegmentObjective, "segments"

    class Settings(Record):
        network: NetworkSettings
        segments: SegmentStage

    def start(self, settings: Settings) -> tuple[SELLM, FittedNetwork]:
        given = self.context.recipe.given.get("network", ())
        return start_network(SELLM, self.layout, settings.network, given)


FITTER = SELLMFitter
