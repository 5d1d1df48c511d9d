"""Picking the device, the engine and the precision for a stored network."""

import ctypes
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cvaformer.model.engines.engine import (
    FAST_GRAPH,
    GRAPH,
    Device,
    DeviceError,
    Engine,
    FastCheck,
    Precision,
    Runtime,
)

logger = logging.getLogger(__name__)

FAST_ENGINES = {"cpu": "onnxruntime", "cuda": "torch"}  # in 8 bits, and in bfloat16


@dataclass(frozen=True)
class StoredNetwork:
    label: str  # for messages
    folder: Path  # holds its graphs
    fast: FastCheck | None
    bfloat16: FastCheck | None
    load_module: Callable[[], Any] | None  # as trained, for torch; None if there is only a graph


def open_engine(network: StoredNetwork, runtime: Runtime) -> Engine:
    """CUDA if it is asked for or works, else the CPU."""
    if runtime.device == "cuda" or (runtime.device == "auto" and _has_cuda_driver()):
        try:
            return _open_on(network, runtime, "cuda")
        except DeviceError as error:
            problem = f"CUDA does not work here: {error}."
        if runtime.device == "cuda":
            raise DeviceError(f"{problem} Run `make install-gpu`, or use --device cpu.")
        logger.warning("%s Running on the CPU.", problem)
    return _open_on(network, runtime, "cpu")


def _open_on(network: StoredNetwork, runtime: Runtime, device: Device) -> Engine:
    """The device's fast engine, unless that is barred; else ONNX Runtime, then torch."""
    possible = ["onnxruntime", "torch"] if network.load_module else ["onnxruntime"]
    names: list[str] = [runtime.engine] if runtime.engine in possible else possible
    if runtime.engine not in ("auto", *possible):
        logger.warning(
            "%s runs on ONNX Runtime, since it is stored as a graph alone.", network.label
        )
    obstacle = None
    if runtime.precision != "exact":
        obstacle = _why_not_fast(network, names, device)
        if obstacle is None:
            return _open(network, FAST_ENGINES[device], device, "fast", runtime.threads)
    failures = []
    for name in names:
        try:
            opened = _open(network, name, device, "exact", runtime.threads)
        except DeviceError as error:
            failures.append(str(error))
            continue
        if obstacle and runtime.precision == "fast":
            logger.warning("%s runs at exact precision: %s.", network.label, obstacle)
        return opened
    raise DeviceError("; ".join(failures))


def _open(
    network: StoredNetwork, name: str, device: Device, precision: Precision, threads: int | None
) -> Engine:
    if name == "onnxruntime" or network.load_module is None:
        from cvaformer.model.engines.onnx_engine import OnnxEngine

        graph = FAST_GRAPH if precision == "fast" else GRAPH
        return OnnxEngine(network.folder / graph, device, threads)
    settled = _torch_device(device)

    from cvaformer.model.engines.torch_engine import TorchEngine, limit_threads
    from cvaformer.model.networks.contract import fold

    limit_threads(threads)
    return TorchEngine(fold(network.load_module()), settled, precision)


def _torch_device(device: Device) -> str:
    if find_spec("torch") is None:
        raise DeviceError("torch is not installed")
    from cvaformer.model.engines.torch_engine import torch_device

    return torch_device(device)


def _why_not_fast(network: StoredNetwork, engines: list[str], device: Device) -> str | None:
    if FAST_ENGINES[device] not in engines:
        return "fast needs ONNX Runtime on the CPU, or torch on CUDA"
    kind, check = ("8 bits", network.fast) if device == "cpu" else ("bfloat16", network.bfloat16)
    if check is None and device == "cpu":
        return "it is too small to gain from 8 bits"
    if check is None:
        return "it has no pretrained blocks, or was trained on hardware with no bfloat16"
    if check.fault:
        return f"{kind} {check.fault}"
    return None if device == "cpu" else _why_no_bfloat16()


def _why_no_bfloat16() -> str | None:
    try:
        device = _torch_device("cuda")
    except DeviceError as error:
        return f"bfloat16 runs on torch, and {error}"
    from cvaformer.model.engines.bfloat16 import bfloat16_is_faster

    return None if bfloat16_is_faster(device) else "this GPU has no bfloat16"


def _has_cuda_driver() -> bool:
    """A quick look that spares a machine with no GPU the seconds that importing torch takes."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
