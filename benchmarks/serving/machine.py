"""The most that this machine can multiply and read, and how much of each a window needs."""

import time
from collections.abc import Callable

import numpy as np
import onnx_ir as ir
import onnxruntime

from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import FAST_GRAPH, GRAPH

SIDE = 2048
READ_BYTES = 2**30  # far more than any cache holds


def limits() -> dict[str, float]:
    """Billions a second: operations at each precision, and bytes read."""
    square = np.ones((SIDE, SIDE), np.float32)
    tall = np.ones((READ_BYTES // square[0].nbytes, SIDE), np.float32)
    operations = 2 * SIDE**3 / 1e9
    return {
        "exact": operations / _least_seconds(_product("MatMul", square, square)),
        "fast": operations
        / _least_seconds(
            _product("MatMulInteger", square.astype(np.uint8), square.astype(np.int8))
        ),
        "read": READ_BYTES / 1e9 / _least_seconds(lambda: tall @ square[0]),
    }


def needs(checkpoint: Checkpoint) -> dict[str, float]:
    """Billions: the operations that one more window adds, and each precision's bytes of weights."""
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.serving.subject import random_inputs
    from cvaformer.model.engines.torch_engine import TorchEngine
    from cvaformer.model.members.neural import CVAformerMember
    from cvaformer.model.networks.contract import fold

    stored = checkpoint.member("cvaformer")
    engine, counts = TorchEngine(fold(CVAformerMember.load_module(stored)), "cpu"), []
    for windows in (1, 2):
        with FlopCounterMode(display=False) as counter:
            engine.run(random_inputs(checkpoint.manifest.layout, windows).inputs)
        counts.append(counter.get_total_flops())
    sizes = {
        precision: sum(path.stat().st_size for path in stored.folder.glob(f"{graph}*")) / 1e9
        for precision, graph in (("exact", GRAPH), ("fast", FAST_GRAPH))
    }
    return {"operations": (counts[1] - counts[0]) / 1e9, **sizes}


def _product(operator: str, left: np.ndarray, right: np.ndarray) -> Callable[[], object]:
    """One product in ONNX Runtime, with the right side packed beforehand as weights are."""
    tokens = ir.val("tokens", ir.DataType.from_numpy(left.dtype), left.shape)
    weights = ir.val("weights", const_value=ir.tensor(right, name="weights"))
    node = ir.node(operator, [tokens, weights])
    graph = ir.Graph(
        [tokens], node.outputs, nodes=[node], initializers=[weights], opset_imports={"": 20}
    )
    model = ir.to_proto(ir.Model(graph, ir_version=10)).SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"tokens": left})


def _least_seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(10):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)
