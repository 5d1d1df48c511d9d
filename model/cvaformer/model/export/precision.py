"""How far a reduced precision moves a network's errors."""

import math
import sys
from collections.abc import Mapping

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.model.engines.engine import FastCheck
from cvaformer.model.quantiles import LEVELS, MIDDLE

Outputs = Mapping[str, Floats]


def compare(exact: Outputs, fast: Outputs, truth: Floats, unit: Floats) -> FastCheck:
    """`truth` is (window, target, step) with NaN for gaps. Outputs are multiplied by `unit`."""
    scored, errors = ~np.isnan(truth), {}

    def mean(losses: Floats) -> float:
        found = float(losses[scored].sum()) / max(int(scored.sum()), 1)
        return found if math.isfinite(found) else sys.float_info.max  # a manifest cannot hold NaN

    for name, outputs in {"exact": exact, "fast": fast}.items():
        point = outputs["forecast"] if "forecast" in outputs else outputs["quantiles"][..., MIDDLE]
        errors[f"{name}_mae"] = mean(np.abs(point * unit - truth))
        if "quantiles" in outputs:
            under = truth[..., None] - outputs["quantiles"] * unit[..., None]
            errors[f"{name}_pinball"] = mean(np.mean(under * (np.array(LEVELS) - (under < 0)), -1))
    return FastCheck(windows=len(truth), **errors)
