"""Writing a network's tensors. Each large one has a file of its own, which versions can share."""

import hashlib
from pathlib import Path

import onnx_ir as ir
from onnx_ir.external_data import convert_tensors_to_external
from safetensors.torch import save
from torch import nn

WEIGHTS = "weights.safetensors"
# ONNX Runtime repacks the large matrices but keeps other outside tensors mapped from their file,
# where overwriting them would kill a server. So those stay inside the graph.
LARGE_BYTES = 2**21


def write_weights(folder: Path, network: nn.Module) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    for name in [name for name, tensor in tensors.items() if tensor.nbytes >= LARGE_BYTES]:
        (folder / f"{name}.safetensors").write_bytes(save({name: tensors.pop(name)}))
    (folder / WEIGHTS).write_bytes(save(tensors))


def write_graph(path: Path, model: ir.Model) -> None:
    """The large tensors go in files that are named after the graph and their content."""
    model = model.clone()
    for value in model.graph.initializers.values():
        if (tensor := value.const_value) is not None and tensor.nbytes >= LARGE_BYTES:
            name = f"{path.name}.{hashlib.sha256(tensor.tobytes()).hexdigest()[:16]}"
            (value.const_value,) = convert_tensors_to_external([tensor], path.parent, name)
    ir.save(model, path)
