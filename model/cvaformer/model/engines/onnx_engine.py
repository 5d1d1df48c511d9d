"""ONNX Runtime, on the CPU or with onnxruntime-gpu on CUDA."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from cvaformer.data.arrays import Floats
from cvaformer.model.engines.engine import DeviceError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime

CUDA = "CUDAExecutionProvider"


class OnnxEngine:
    name = "onnxruntime"

    def __init__(self, graph: Path, device: str) -> None:
        self.device = device
        options = onnxruntime.SessionOptions()
        # Idle workers would otherwise spin on the cores that parse the next requests.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = ["CPUExecutionProvider"]
        if device == "cuda":
            if CUDA not in onnxruntime.get_available_providers():
                raise DeviceError("onnxruntime-gpu is not installed")
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
            providers.insert(0, (CUDA, {"use_tf32": "0"}))  # TF32 keeps three digits only
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        # ONNX Runtime falls back to the CPU without an error, both on loading and on running.
        self._session.disable_fallback()
        if device == "cuda" and CUDA not in self._session.get_providers():
            raise DeviceError("ONNX Runtime could not start its CUDA provider")
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._outputs = [node.name for node in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        results = self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
        return dict(zip(self._outputs, results, strict=True))
