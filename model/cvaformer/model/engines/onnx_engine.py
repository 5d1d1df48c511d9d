"""ONNX Runtime, on the CPU or with onnxruntime-gpu on CUDA."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

from cvaformer.data.arrays import Floats
from cvaformer.model.checkpoints.checkpoint import FAST_GRAPH
from cvaformer.model.engines.cores import machine_cores, usable_cores
from cvaformer.model.engines.engine import DeviceError, Precision
from cvaformer.model.engines.huge_pages import in_huge_pages

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, on import

import onnxruntime

CUDA = "CUDAExecutionProvider"


class OnnxEngine:
    name = "onnxruntime"

    def __init__(self, graph: Path, device: str, threads: int | None = None) -> None:
        self.device = device
        self.precision: Precision = "fast" if graph.name == FAST_GRAPH else "exact"
        options = onnxruntime.SessionOptions()
        threads = threads or usable_cores()
        # With 0 it takes every core and pins a thread to each, which makes one window faster.
        # Where cores are not listed it guesses, and may be left with no pool for a second run.
        options.intra_op_num_threads = 0 if threads == machine_cores() else threads
        self._has_pool = device == "cpu" and threads > 1
        self._lead = threading.Lock()
        # Idle workers would otherwise spin on the cores that parse the next requests.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = ["CPUExecutionProvider"]
        if device == "cuda":
            if CUDA not in onnxruntime.get_available_providers():
                raise DeviceError("onnxruntime-gpu is not installed")
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
            providers.insert(0, (CUDA, {"use_tf32": "0"}))  # TF32 keeps three digits only
        with in_huge_pages():
            self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        # ONNX Runtime falls back to the CPU without an error, both on loading and on running.
        self._session.disable_fallback()
        if device == "cuda" and CUDA not in self._session.get_providers():
            raise DeviceError("ONNX Runtime could not start its CUDA provider")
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
