"""Picking the engine and device for a checkpoint."""

import ctypes
import logging
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from cvaformer.model.checkpoint import FAST_GRAPH, GRAPH, Checkpoint
from cvaformer.model.engines.cores import usable_cores
from cvaformer.model.engines.engine import Device, DeviceError, Engine, EngineName, Precision

logger = logging.getLogger(__name__)


def open_engine(
    checkpoint: Checkpoint,
    device: Device,
    engine: EngineName,
    precision: Precision = "exact",
    threads: int | None = None,
) -> Engine:
    """CUDA if it is asked for or works, else the CPU; ONNX Runtime before torch on each."""
    opened = _first_that_works(partial(_open, checkpoint, precision, threads), device, engine)
    if opened.precision != precision:
        logger.warning("%s runs at exact precision: %s.", checkpoint, _why_not_fast(checkpoint))
    return opened


def _first_that_works(
    open_on: Callable[[str, Device], Engine], device: Device, engine: EngineName
) -> Engine:
    names = ["onnxruntime", "torch"] if engine == "auto" else [engine]
    if device == "cuda" or (device == "auto" and _has_cuda_driver()):
        reasons = []
        for name in names:
            try:
                return open_on(name, "cuda")
            except DeviceError as error:
                reasons.append(str(error))
        problem = f"CUDA does not work here: {'; '.join(reasons)}."
        if device == "cuda":
            raise DeviceError(f"{problem} Run `make install-gpu`, or use --device cpu.")
        logger.warning("%s Running on the CPU.", problem)
    return open_on(names[0], "cpu")


def _open(
    checkpoint: Checkpoint, precision: Precision, threads: int | None, name: str, device: Device
) -> Engine:
    if name == "onnxruntime":
        from cvaformer.model.engines.onnx_engine import OnnxEngine

        fast = precision == "fast" and device == "cpu" and FAST_GRAPH in checkpoint.manifest.files
        return OnnxEngine(checkpoint.folder / (FAST_GRAPH if fast else GRAPH), device, threads)
    if find_spec("torch") is None:
        raise DeviceError("torch is not installed")
    import torch

    from cvaformer.model.engines.torch_engine import TorchEngine, torch_device
    from cvaformer.model.networks.loading import fold, load_network

    settled = torch_device(device)
    torch.set_num_threads(threads or min(torch.get_num_threads(), usable_cores()))
    return TorchEngine(fold(load_network(checkpoint)), settled)


def _why_not_fast(checkpoint: Checkpoint) -> str:
    check = checkpoint.manifest.fast
    if check is None:
        return "its network is too small to gain from 8 bits"
    if not check.passed:
        return f"8 bits moved its validation MAE from {check.exact_mae:.4g} to {check.fast_mae:.4g}"
    return "fast needs ONNX Runtime on the CPU"


def _has_cuda_driver() -> bool:
    """A quick look that spares a machine with no GPU the seconds that importing torch takes."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
