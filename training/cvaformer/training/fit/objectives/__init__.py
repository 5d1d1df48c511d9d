"""What each stage minimises (`forward`), and how it is judged (`validation_loss`)."""

from cvaformer.model.networks.blend import Blend
from cvaformer.model.networks.loading import Network
from cvaformer.model.networks.sellm import SELLM
from cvaformer.training.config.recipe import BranchStage, SegmentStage, Stage, StepStage
from cvaformer.training.fit.objectives.branches import BranchObjective
from cvaformer.training.fit.objectives.segments import SegmentObjective
from cvaformer.training.fit.objectives.steps import StepObjective

Objective = BranchObjective | SegmentObjective | StepObjective


def objective_for(network: Network, stage: Stage) -> Objective:
    if isinstance(stage, BranchStage):
        return BranchObjective(network, stage)
    if isinstance(stage, SegmentStage) and isinstance(network, SELLM):
        return SegmentObjective(network, stage)
    if isinstance(stage, StepStage) and isinstance(network, Blend):
        return StepObjective(network, stage)
    raise TypeError(f"{type(network).__name__} has no part for a {type(stage).__name__}")
