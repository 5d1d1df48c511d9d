"""Rewriting an ONNX graph's large matrix products in 8-bit integers.

Each token is scaled by its own largest value. ONNX Runtime's dynamic quantiser uses one scale for
the whole batch, which would let a request change its neighbours' forecasts.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass
from onnxscript.optimizer import fold_constants

from cvaformer.data.arrays import Floats
from cvaformer.model.engines.engine import FAST_GRAPH, Engine, FastCheck
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.export.weights import write_graph

FEWEST_WEIGHTS = 2**19  # smaller matrices cost little, so rounding them would gain nothing
# Without VNNI, x86 adds pairs of products in 16 bits, which weights up to 127 would overflow.
LARGEST_WEIGHT = 63
RUNTIME_OPERATORS = "com.microsoft"

# Tokens in 8 bits and their sizes, by graph and tokens, for products that read the same ones.
Rounded = dict[object, tuple[ir.Value, ir.Value]]


def write_fast_graph(
    folder: Path,
    model: ir.Model,
    judge: Callable[[Engine], FastCheck],
    rounded: slice = slice(None),
) -> FastCheck | None:
    """The graph is kept only if it passes the check. None if there is nothing to round."""
    if not to_eight_bits(model, rounded):
        return None
    write_graph(folder / FAST_GRAPH, model)
    if not (check := judge(OnnxEngine(folder / FAST_GRAPH, "cpu"))).passed:
        for path in folder.glob(f"{FAST_GRAPH}*"):
            path.unlink()
    return check


def to_eight_bits(model: ir.Model, rounded: slice = slice(None)) -> bool:
    """Change those of the model's large products in place. False if it has none."""
    graph = model.graph
    if all(_weights(node) is None for node in graph.all_nodes()):
        return False
    # Some matrices are themselves computed from weights.
    fold_constants(model, input_size_limit=2**30, output_size_limit=2**30)
    graph.opset_imports[RUNTIME_OPERATORS] = 1
    products = [(n, weights) for n in graph.all_nodes() if (weights := _weights(n)) is not None]
    shared: Rounded = {}
    for node, weights in products[rounded]:
        nodes, owner = _integer_product(graph, node, weights, shared), node.graph
        assert owner is not None  # the graph, or a branch in it
        ir.convenience.replace_nodes_and_values(
            owner, node, [node], nodes, node.outputs, nodes[-1].outputs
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


def _integer_product(
    graph: ir.Graph, product: ir.Node, weights: Floats, shared: Rounded
) -> list[ir.Node]:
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
    step, zero = constant(np.array(1 / 127, np.float32)), constant(np.array(128, np.uint8))
    if (key := (product.graph, tokens)) not in shared:
        largest = tape.op("ReduceMax", [tape.op("Abs", [tokens]), constant(np.array([-1]))])
        size = tape.op("Max", [largest, constant(tiny)])  # (..., token, 1)
        shared[key] = tape.op("QuantizeLinear", [tape.op("Div", [tokens, size]), step, zero]), size
    whole_tokens, size = shared[key]
    factors = (whole_tokens, constant(whole_weights), step, constant(weight_steps), zero)
    unscaled = tape.op("MatMulIntegerToFloat", factors, domain=RUNTIME_OPERATORS)
    result = tape.op("Mul", [unscaled, size])
    if any(bias):
        tape.op("Add", [result, *bias])
    return list(tape.nodes)
