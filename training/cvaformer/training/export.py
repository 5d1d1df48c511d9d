"""Writing a network's weights and ONNX graph, and proving that the graph computes the same."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from safetensors.torch import save
from torch import Tensor, nn

from cvaformer.model.checkpoint import GRAPH, WEIGHTS
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.loading import Network, fold

TOLERANCE = 1e-3  # of the window's deviation; rounding stays a hundred times below it
# ONNX Runtime repacks the large matrices but keeps other outside tensors mapped from their file,
# where overwriting them would kill a server. So those stay inside the graph.
INLINE_BYTES = 2**21


class ExportError(RuntimeError):
    """The ONNX graph and torch disagree, so nothing is published."""


class _Positional(nn.Module):
    """The exporter's view of a network: tensors in, tensors out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.clone() for output in self.network(Inputs(*inputs)).values())


def write_network(folder: Path, network: Network, examples: dict[str, NDArray[Any]]) -> None:
    """`examples` are real prepared windows, for tracing and for the check."""
    expected = TorchEngine(network, "cpu").run(examples)
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (folder / WEIGHTS).write_bytes(save(weights))
    # Tracing fixes the size of an axis of 1, so it needs two windows.
    pair = {name: array[[0, -1]] for name, array in examples.items()}
    _export(fold(copy.deepcopy(network)), Inputs.from_arrays(pair, "cpu"), list(expected), folder)
    engine = OnnxEngine(folder / GRAPH, "cpu")
    for rows in (slice(None), slice(1)):
        found = engine.run({name: array[rows] for name, array in examples.items()})
        for name, values in expected.items():
            if not np.allclose(found[name], values[rows], rtol=TOLERANCE, atol=TOLERANCE):
                difference = np.abs(found[name] - values[rows]).max()
                raise ExportError(f"ONNX and torch differ by {difference:.2g} in {name!r}.")


def _export(network: Network, example: Inputs, outputs: list[str], folder: Path) -> None:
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
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # it holds this machine's source paths
    onnx_ir.save(
        program.model,
        folder / GRAPH,
        external_data=f"{GRAPH}.data",
        size_threshold_bytes=INLINE_BYTES,
    )
