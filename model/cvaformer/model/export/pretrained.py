"""Exporting the pretrained network, and checking its graphs on made-up series."""

from pathlib import Path

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.model.checkpoints.manifest import MemberRecord
from cvaformer.model.engines.engine import GRAPH, Engine, FastCheck
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.export.chronos2 import Chronos2
from cvaformer.model.export.eight_bits import write_fast_graph
from cvaformer.model.export.precision import compare
from cvaformer.model.export.tracing import ExportError
from cvaformer.model.export.weights import write_graph
from cvaformer.model.members.pretrained import as_inputs

WINDOWS, VARIABLES, BEHIND, AHEAD = 32, 3, 8, 2  # the last two in patches
TOLERANCE = 1e-3  # of a window's deviation


def export_pretrained(network: Chronos2, folder: Path) -> MemberRecord:
    """Write the graphs in `folder`. That in 8 bits is kept only if it passes its check."""
    past, truth = _made_up(network.shape.patch)
    future = np.where(np.arange(VARIABLES)[:, None, None] == VARIABLES - 1, truth, np.nan)
    model = network.graph()
    write_graph(folder / GRAPH, model)
    engine = OnnxEngine(folder / GRAPH, "cpu")
    for some in (np.s_[:4], np.s_[:4, :1]):  # a lone variable takes a path of its own
        found = engine.run(as_inputs(past[some], future[some]))["quantiles"]
        expected = network.by_its_library(past[some], future[some])
        if not np.allclose(found, expected, rtol=TOLERANCE, atol=TOLERANCE):
            raise ExportError("ONNX and torch differ in the pretrained network's quantiles.")
    unknown = np.where(np.isnan(future), truth, np.nan).reshape(WINDOWS, VARIABLES, -1)

    def together_and_alone(each: Engine) -> dict[str, Floats]:
        runs = (each.run(as_inputs(past[:, :n], future[:, :n])) for n in (VARIABLES, 1))
        return {"quantiles": np.hstack([run["quantiles"] for run in runs])}

    def judge(fast: Engine) -> FastCheck:
        truths = np.hstack([unknown, unknown[:, :1]])
        return compare(together_and_alone(engine), together_and_alone(fast), truths, np.ones(1))

    check = write_fast_graph(folder, model, judge, network.rounded)
    fitted = network.shape.model_dump()
    return MemberRecord(kind="pretrained", folder=folder.name, weight=1, fitted=fitted, fast=check)


def _made_up(patch: int) -> tuple[Floats, Floats]:
    """Standardised pasts and futures, in patches: waves, random walks and noise."""
    random, shape = np.random.default_rng(0), (WINDOWS, VARIABLES, (BEHIND + AHEAD) * patch)
    wave, walk, noise = random.random((3, *shape[:2], 1))
    periods = random.choice([7, 12, 24], wave.shape)
    values = 2 * wave * np.sin(2 * np.pi * (np.arange(shape[-1]) / periods + walk))
    values += 0.2 * walk * random.standard_normal(shape).cumsum(axis=-1)
    values += 0.5 * noise * random.standard_t(4, shape)
    patches = values.reshape(*shape[:2], -1, patch)
    patches[::3, 0, 1:3] = np.nan
    past = patches[:, :, :BEHIND]
    patches = patches - np.nanmean(past, axis=(2, 3), keepdims=True)
    patches /= np.nanstd(past, axis=(2, 3), keepdims=True)
    return patches[:, :, :BEHIND], patches[:, :, BEHIND:]
