"""ONNX Runtime, on the CPU or with onnxruntime-gpu on CUDA."""

import os
import sys
import threading
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

from cvaformer.data.arrays import Floats
from cvaformer.model.engines.engine import FAST_GRAPH, DeviceError, Precision, usable_cores

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime

CUDA = "CUDAExecutionProvider"


class OnnxEngine:
    name = "onnxruntime"

    def __init__(self, graph: Path, device: str, threads: int | None = None) -> None:
        self.device = device
        self.precision: Precision = "fast" if graph.name == FAST_GRAPH else "exact"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads = threads or usable_cores()
        self._has_pool = device == "cpu" and threads > 1
        self._lead = threading.Lock()
        # Idle workers would otherwise spin on the cores that parse the next requests.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if device == "cuda":
            self._session = _cuda_session(graph, options)
        else:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._outputs = [node.name for node in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        feed = {name: inputs[name] for name in self._inputs}
        if self._lead.acquire(blocking=not self._has_pool):
            try:
                results = self._session.run(self._outputs, feed)
            finally:
                self._lead.release()
        else:
            results = self._run_in_pool(feed)
        return dict(zip(self._outputs, results, strict=True))

    def _run_in_pool(self, feed: dict[str, NDArray[Any]]) -> list[Floats]:
        """Run on one of the session's own threads, which then stops helping the other run.

        So there are never more threads than cores, and no run waits for a thread that lost its
        core. A session for each caller would do the same, with a copy of the weights each.
        """
        reply: SimpleQueue[tuple[list[Floats], str]] = SimpleQueue()
        self._session.run_async(
            self._outputs, feed, lambda results, _, error: reply.put((results, error)), None
        )
        results, error = reply.get()
        if error:
            raise RuntimeError(error)
        return results


def _cuda_session(graph: Path, options: Any) -> Any:
    if CUDA not in onnxruntime.get_available_providers():
        raise DeviceError("onnxruntime-gpu is not installed")
    providers = [(CUDA, {"use_tf32": "0"}), "CPUExecutionProvider"]  # TF32 keeps three digits only
    try:
        with redirect_stdout(sys.stderr):  # it prints, and standard output is for forecasts
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
            session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
    except Exception as error:  # a full GPU raises a class of ONNX Runtime's own
        reason = str(error).partition("\n")[0]
        raise DeviceError(f"ONNX Runtime could not open the GPU ({reason})") from error
    if CUDA not in session.get_providers():
        raise DeviceError("ONNX Runtime could not start its CUDA provider")
    return session
