"""Picking the engine and device for a checkpoint."""

import ctypes
import logging
import sys
from importlib.util import find_spec

from cvaformer.model.checkpoint import GRAPH, Checkpoint
from cvaformer.model.engines.engine import Device, DeviceError, Engine, EngineName

logger = logging.getLogger(__name__)


def open_engine(checkpoint: Checkpoint, device: Device, engine: EngineName) -> Engine:
    """CUDA if it is asked for or works, else the CPU; ONNX Runtime before torch on each."""
    names = ["onnxruntime", "torch"] if engine == "auto" else [engine]
    if device == "cuda" or (device == "auto" and _has_cuda_driver()):
        reasons = []
        for name in names:
            try:
                return _open(checkpoint, name, "cuda")
            except DeviceError as error:
                reasons.append(str(error))
        problem = f"CUDA does not work here: {'; '.join(reasons)}."
        if device == "cuda":
            raise DeviceError(f"{problem} Run `make install-gpu`, or use --device cpu.")
        logger.warning("%s Running on the CPU.", problem)
    return _open(checkpoint, names[0], "cpu")


def _open(checkpoint: Checkpoint, name: str, device: Device) -> Engine:
    if name == "onnxruntime":
        from cvaformer.model.engines.onnx_engine import OnnxEngine

        return OnnxEngine(checkpoint.folder / GRAPH, device)
    if find_spec("torch") is None:
        raise DeviceError("torch is not installed")
    from cvaformer.model.engines.torch_engine import TorchEngine, torch_device
    from cvaformer.model.networks.loading import fold, load_network

    settled = torch_device(device)
    return TorchEngine(fold(load_network(checkpoint)), settled)


def _has_cuda_driver() -> bool:
    """A quick look that spares a machine with no GPU the seconds that importing torch takes."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
