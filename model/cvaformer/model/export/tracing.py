"""Tracing a network into an ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import opset20 as op
from torch import Tensor, nn


class ExportError(RuntimeError):
    """The ONNX graph and torch disagree, so nothing is published."""


class _Positional(nn.Module):
    """The exporter's view of a network: tensors in, tensors out."""

    def __init__(self, network: nn.Module, inputs_type: Any) -> None:
        super().__init__()
        self.network, self.inputs_type = network, inputs_type

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.clone() for output in self.network(self.inputs_type(*inputs)).values())


def trace(network: nn.Module, example: Any, outputs: Sequence[str]) -> onnx_ir.Model:
    """`example` is a named tuple of tensors, with more than one window."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = {0: torch.export.Dim.DYNAMIC}
    with warnings.catch_warnings(action="ignore"):  # the exporter warns of its own internals
        program = torch.onnx.export(
            _Positional(network, type(example)).eval(),
            tuple(example),
            input_names=list(example._fields),
            output_names=outputs,
            dynamic_shapes=(tuple(free for _ in example),),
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
