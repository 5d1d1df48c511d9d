"""Rewriting an ONNX graph's large matrix products in 8-bit integers.

Each token is scaled by its own largest value. ONNX Runtime's dynamic quantiser uses one scale for
the whole batch, which would let a request change its neighbours' forecasts.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass
from onnxscript.optimizer import fold_constants

from cvaformer.data.arrays import Floats

FEWEST_WEIGHTS = 2**19  # smaller matrices cost little, so rounding them would gain nothing
# Without VNNI, x86 adds pairs of products in 16 bits, which weights up to 127 would overflow.
LARGEST_WEIGHT = 63
RUNTIME_OPERATORS = "com.microsoft"


def to_eight_bits(model: ir.Model, rounded: slice = slice(None)) -> bool:
    """Change those of the model's large products in place. False if it has none."""
    graph = model.graph
    if all(_weights(node) is None for node in graph):
        return False
    # Some matrices are themselves computed from weights.
    fold_constants(model, input_size_limit=2**30, output_size_limit=2**30)
    graph.opset_imports[RUNTIME_OPERATORS] = 1
    products = [(node, weights) for node in graph if (weights := _weights(node)) is not None]
    for node, weights in products[rounded]:
        nodes = _integer_product(graph, node, weights)
        ir.convenience.replace_nodes_and_values(
            graph, node, [node], nodes, node.outputs, nodes[-1].outputs
        )
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)
    return True


def _weights(node: ir.Node) -> Floats | None:
    """(input, output), if the node multiplies tokens by a large constant matrix."""
    settings = node.attributes
    if node.op_type not in ("MatMul", "Gemm") or settings.get_int("transA"):
        return None
    if settings.get_float("alpha", 1.0) != 1 or settings.get_float("beta", 1.0) != 1:
        return None
    matrix = None if node.inputs[1] is None else node.inputs[1].const_value
    if matrix is None or len(matrix.shape) != 2 or matrix.size < FEWEST_WEIGHTS:
        return None
    weights: Floats = matrix.numpy()
    return weights.T if settings.get_int("transB") else weights


def _integer_product(graph: ir.Graph, product: ir.Node, weights: Floats) -> list[ir.Node]:
    """The nodes that stand in for `product`, in order."""
    tape = ir.tape.Tape()

    def constant(array: NDArray[Any]) -> ir.Value:
        name = f"eight_bits_{len(graph.initializers)}"
        value = ir.val(name, const_value=ir.tensor(array, name=name))
        graph.register_initializer(value)
        return value

    tiny = np.array(1e-20, np.float32)
    weight_steps = np.maximum(np.abs(weights).max(axis=0), tiny) / LARGEST_WEIGHT  # (output,)
    whole_weights = np.rint(weights / weight_steps).astype(np.int8, order="C")

    tokens, _, *bias = product.inputs
    largest = tape.op("ReduceMax", [tape.op("Abs", [tokens]), constant(np.array([-1]))])
    size = tape.op("Max", [largest, constant(tiny)])  # (..., token, 1)
    step, zero = constant(np.array(1 / 127, np.float32)), constant(np.array(128, np.uint8))
    whole_tokens = tape.op("QuantizeLinear", [tape.op("Div", [tokens, size]), step, zero])
    factors = (whole_tokens, constant(whole_weights), step, constant(weight_steps), zero)
    unscaled = tape.op("MatMulIntegerToFloat", factors, domain=RUNTIME_OPERATORS)
    result = tape.op("Mul", [unscaled, size])
    if any(bias):
        tape.op("Add", [result, *bias])
    return list(tape.nodes)
