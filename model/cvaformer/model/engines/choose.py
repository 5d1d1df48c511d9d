"""Picking the device, the engine and the precision for a checkpoint."""

import ctypes
import logging
import sys
from functools import partial
from importlib.util import find_spec
from typing import get_args

from cvaformer.data.errors import InputError
from cvaformer.data.wording import listed
from cvaformer.model.checkpoints.checkpoint import FAST_GRAPH, GRAPH, Checkpoint
from cvaformer.model.checkpoints.manifest import FastCheck, Manifest
from cvaformer.model.engines.engine import Device, DeviceError, Engine, EngineName, Precision

logger = logging.getLogger(__name__)

FAST_ENGINES = {"cpu": "onnxruntime", "cuda": "torch"}  # in 8 bits, and in bfloat16


def open_engine(
    checkpoint: Checkpoint,
    device: Device,
    engine: EngineName,
    precision: Precision = "exact",
    threads: int | None = None,
) -> Engine:
    """CUDA if it is asked for or works, else the CPU."""
    _check_choice("device", device, Device)
    _check_choice("engine", engine, EngineName)
    _check_choice("precision", precision, Precision)
    open_on = partial(_open_on, checkpoint, engine, precision, threads)
    if device == "cuda" or (device == "auto" and _has_cuda_driver()):
        try:
            return open_on("cuda")
        except DeviceError as error:
            problem = f"CUDA does not work here: {error}."
        if device == "cuda":
            raise DeviceError(f"{problem} Run `make install-gpu`, or use --device cpu.")
        logger.warning("%s Running on the CPU.", problem)
    return open_on("cpu")


def _check_choice(name: str, given: str, literal: object) -> None:
    if given not in (choices := get_args(literal)):
        raise InputError(f"{name} is {given!r}. Give one of {listed(choices)}.")


def _open_on(
    checkpoint: Checkpoint,
    engine: EngineName,
    precision: Precision,
    threads: int | None,
    device: Device,
) -> Engine:
    """The device's fast engine if that is asked for and possible; else ONNX Runtime, then torch."""
    obstacle = None
    if precision == "fast":
        obstacle = _why_not_fast(checkpoint.manifest, engine, device)
        if obstacle is None:
            return _open(checkpoint, FAST_ENGINES[device], device, "fast", threads)
    failures = []
    for name in ("onnxruntime", "torch") if engine == "auto" else (engine,):
        try:
            opened = _open(checkpoint, name, device, "exact", threads)
        except DeviceError as error:
            failures.append(str(error))
            continue
        if obstacle:
            logger.warning("%s runs at exact precision: %s.", checkpoint, obstacle)
        return opened
    raise DeviceError("; ".join(failures))


def _open(
    checkpoint: Checkpoint, name: str, device: Device, precision: Precision, threads: int | None
) -> Engine:
    if name == "onnxruntime":
        from cvaformer.model.engines.onnx_engine import OnnxEngine

        graph = FAST_GRAPH if precision == "fast" else GRAPH
        return OnnxEngine(checkpoint.folder / graph, device, threads)
    settled = _torch_device(device)

    from cvaformer.model.engines.torch_engine import TorchEngine, limit_threads
    from cvaformer.model.networks.loading import fold, load_network

    limit_threads(threads)
    return TorchEngine(fold(load_network(checkpoint)), settled, precision)


def _torch_device(device: Device) -> str:
    if find_spec("torch") is None:
        raise DeviceError("torch is not installed")
    from cvaformer.model.engines.torch_engine import torch_device

    return torch_device(device)


def _why_not_fast(manifest: Manifest, engine: EngineName, device: Device) -> str | None:
    if engine not in ("auto", FAST_ENGINES[device]):
        return "fast needs ONNX Runtime on the CPU, or torch on CUDA"
    if device == "cpu":
        if manifest.fast is None:
            return "its network is too small to gain from 8 bits"
        return _why_failed("8 bits", manifest.fast)
    if manifest.bfloat16 is None:
        return "it was trained on hardware with no bfloat16, so its error in that is unknown"
    return _why_failed("bfloat16", manifest.bfloat16) or _why_no_bfloat16()


def _why_failed(numbers: str, check: FastCheck) -> str | None:
    if check.passed:
        return None
    return f"{numbers} moved its validation MAE from {check.exact_mae:.4g} to {check.fast_mae:.4g}"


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
