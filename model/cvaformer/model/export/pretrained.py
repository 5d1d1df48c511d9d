"""Exporting the pretrained network, and checking its graphs on made-up series."""

from pathlib import Path

import numpy as np
import torch

from cvaformer.data.arrays import Floats
from cvaformer.model.checkpoints.manifest import MemberRecord
from cvaformer.model.engines.engine import FAST_GRAPH, GRAPH, FastCheck
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.export.eight_bits import to_eight_bits
from cvaformer.model.export.tracing import ExportError, trace
from cvaformer.model.export.weights import write_graph
from cvaformer.model.members.pretrained import as_inputs
from cvaformer.model.networks.chronos2 import Chronos2, SeriesInputs
from cvaformer.model.quantiles import LEVELS

WINDOWS, VARIABLES, BEHIND, AHEAD = 32, 3, 8, 2  # the last two in patches
TOLERANCE = 1e-3  # of a window's deviation


def export_pretrained(network: Chronos2, folder: Path) -> MemberRecord:
    """Write the graphs in `folder`. That in 8 bits is kept only if it passes its check."""
    past, truth = _made_up(network.shape.patch)
    future = np.where(np.arange(VARIABLES)[:, None, None] == VARIABLES - 1, truth, np.nan)
    inputs = as_inputs(past, future)
    example = SeriesInputs(**{name: torch.tensor(array[:4]) for name, array in inputs.items()})
    with torch.no_grad():
        expected = network.eval()(example)["quantiles"].numpy()
    model = trace(network, example, ["quantiles"], free_axes=3)
    write_graph(folder / GRAPH, model)
    exact = OnnxEngine(folder / GRAPH, "cpu").run(inputs)["quantiles"]
    if not np.allclose(exact[: len(expected)], expected, rtol=TOLERANCE, atol=TOLERANCE):
        raise ExportError("ONNX and torch differ in the pretrained network's quantiles.")
    check = None
    if to_eight_bits(model, network.rounded):
        write_graph(folder / FAST_GRAPH, model)
        fast = OnnxEngine(folder / FAST_GRAPH, "cpu").run(inputs)["quantiles"]
        errors = {"exact_mae": _pinball(exact, truth), "fast_mae": _pinball(fast, truth)}
        if not (check := FastCheck(windows=WINDOWS, **errors)).passed:
            for path in folder.glob(f"{FAST_GRAPH}*"):
                path.unlink()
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
    past = values[..., : BEHIND * patch]
    values = (values - past.mean(axis=-1, keepdims=True)) / past.std(axis=-1, keepdims=True)
    patches = values.reshape(*shape[:2], -1, patch)
    patches[::3, 0, 1:3] = np.nan
    return patches[:, :, :BEHIND], patches[:, :, BEHIND:]


def _pinball(quantiles: Floats, truth: Floats) -> float:
    """Twice the loss, which for a median is its absolute error. The known variable is left out."""
    under = (truth.reshape(*truth.shape[:2], -1, 1) - quantiles)[:, :-1]
    return float(2 * np.mean(under * (np.array(LEVELS) - (under < 0))))
