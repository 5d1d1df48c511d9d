"""How far a reduced precision moves a network's validation error."""

import copy
import math
import sys

import numpy as np
from torch import nn

from cvaformer.model.engines.bfloat16 import bfloat16_is_faster
from cvaformer.model.engines.engine import Engine, FastCheck
from cvaformer.model.engines.torch_engine import TorchEngine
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
    return compare(exact=exact, fast=fast, validation=validation)


def compare(*, exact: Engine, fast: Engine, validation: ExampleSource) -> FastCheck:
    examples = validation.few(CHECKED_TOKENS)
    scored = ~np.isnan(examples.truth)

    def mae(engine: Engine) -> float:
        errors = engine.run(examples.prepared.inputs)["forecast"] * examples.unit - examples.truth
        mean = float(np.abs(errors[scored]).sum() / max(scored.sum(), 1))
        return mean if math.isfinite(mean) else sys.float_info.max  # a manifest cannot hold NaN

    return FastCheck(windows=len(scored), exact_mae=mae(exact), fast_mae=mae(fast))
