"""Writing a network's ONNX graphs, and checking that they compute the same."""

import copy
from functools import partial
from pathlib import Path

import numpy as np
import onnx_ir
from torch import nn

from cvaformer.model.engines.engine import GRAPH, FastCheck
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.export.eight_bits import write_fast_graph
from cvaformer.model.export.tracing import ExportError, trace
from cvaformer.model.export.weights import write_graph
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import Inputs, fold
from cvaformer.training.export.precision import check_on
from cvaformer.training.samples.examples import ExampleSource

CHECKED_WINDOWS = 8
TOLERANCE = 1e-3  # of the window's deviation; rounding stays a hundred times below it


def write_graphs(folder: Path, network: nn.Module, validation: ExampleSource) -> FastCheck | None:
    """The 8-bit graph is kept only if it passes the check that is returned."""
    origins = validation.origins[-CHECKED_WINDOWS:]
    examples = validation.examples(origins, validation.cutter.cut(origins)).prepared.inputs
    expected = TorchEngine(network, "cpu").run(examples)
    # Tracing fixes the size of an axis of 1, so it needs two windows.
    pair = {name: array[[0, -1]] for name, array in examples.items()}
    model = _export(fold(copy.deepcopy(network)), Inputs.from_arrays(pair, "cpu"), list(expected))
    write_graph(folder / GRAPH, model)
    engine = OnnxEngine(folder / GRAPH, "cpu")
    for rows in (slice(None), slice(1)):
        found = engine.run({name: array[rows] for name, array in examples.items()})
        for name, values in expected.items():
            if not np.allclose(found[name], values[rows], rtol=TOLERANCE, atol=TOLERANCE):
                difference = np.abs(found[name] - values[rows]).max()
                raise ExportError(f"ONNX and torch differ by {difference:.2g} in {name!r}.")
    return write_fast_graph(folder, model, partial(check_on, validation, engine))


def _export(network: nn.Module, example: Inputs, outputs: list[str]) -> onnx_ir.Model:
    # The fused attention exports with a transpose that ONNX Runtime runs slowly.
    for module in network.modules():
        if isinstance(module, Backbone):
            module.model.set_attn_implementation("eager")
    return trace(network, example, outputs)
