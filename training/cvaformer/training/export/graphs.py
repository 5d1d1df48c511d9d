"""Writing a network's ONNX graphs, and checking that they compute the same."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import opset20 as op
from torch import Tensor, nn

from cvaformer.model.engines.engine import FAST_GRAPH, GRAPH, FastCheck
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import Inputs, fold
from cvaformer.training.export.eight_bits import to_eight_bits
from cvaformer.training.export.precision import compare
from cvaformer.training.export.weights import write_graph
from cvaformer.training.samples.examples import ExampleSource

CHECKED_WINDOWS = 8
TOLERANCE = 1e-3  # of the window's deviation; rounding stays a hundred times below it


class ExportError(RuntimeError):
    """The ONNX graph and torch disagree, so nothing is published."""


class _Positional(nn.Module):
    """The exporter's view of a network: tensors in, tensors out."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.clone() for output in self.network(Inputs(*inputs)).values())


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
    if not to_eight_bits(model):
        return None
    write_graph(folder / FAST_GRAPH, model)
    check = compare(
        exact=engine, fast=OnnxEngine(folder / FAST_GRAPH, "cpu"), validation=validation
    )
    if not check.passed:
        for path in folder.glob(f"{FAST_GRAPH}*"):
            path.unlink()
    return check


def _export(network: nn.Module, example: Inputs, outputs: list[str]) -> onnx_ir.Model:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # The fused attention exports with a transpose that ONNX Runtime runs slowly.
    for module in network.modules():
        if isinstance(module, Backbone):
            module.model.set_attn_implementation("eager")
    batch = torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of its own internals
        program = torch.onnx.export(
            _Positional(network).eval(),
            tuple(example),
            input_names=list(Inputs._fields),
            output_names=outputs,
            dynamic_shapes=(tuple({0: batch} for _ in example),),
            custom_translation_table={torch.ops.aten.softplus.default: _softplus},
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # it holds this machine's source paths
    return program.model


def _softplus(x: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    """ONNX Runtime's own takes one value at a time, and is several times slower than these."""
    one: Any = op.Constant(value_float=1.0)
    slope: Any = op.Constant(value_float=float(beta))
    bend = op.Log(op.Add(one, op.Exp(op.Mul(op.Abs(x), op.Neg(slope)))))
    return op.Add(op.Relu(x), op.Div(bend, slope))
