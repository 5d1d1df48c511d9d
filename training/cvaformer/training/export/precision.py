"""How far a reduced precision moves a network's validation error."""

import copy

from torch import nn

from cvaformer.model.engines.bfloat16 import bfloat16_is_faster
from cvaformer.model.engines.engine import Engine, FastCheck
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.export.precision import compare
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import fold
from cvaformer.training.samples.examples import ExampleSource

CHECKED_TOKENS = 1024  # both precisions see the same windows, so a few show the difference


def check_bfloat16(network: nn.Module, validation: ExampleSource, device: str) -> FastCheck | None:
    """None where the device would have to emulate it, or there are no blocks to round."""
    if not (bfloat16_is_faster(device) and any(isinstance(m, Backbone) for m in network.modules())):
        return None
    exact = TorchEngine(fold(copy.deepcopy(network)), device)
    fast = TorchEngine(fold(copy.deepcopy(network)), device, "fast")
    return check_on(validation, exact, fast)


def check_on(validation: ExampleSource, exact: Engine, fast: Engine) -> FastCheck:
    examples = validation.few(CHECKED_TOKENS)
    inputs = examples.prepared.inputs
    return compare(exact.run(inputs), fast.run(inputs), examples.truth, examples.unit)
