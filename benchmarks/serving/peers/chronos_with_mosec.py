"""Chronos-2's own pipeline behind mosec. It takes our requests, and checks no input.

python -m benchmarks.serving.peers.chronos_with_mosec WORKERS SERIES_AT_ONCE PORT
"""

import sys
from typing import Any

import numpy as np

from benchmarks.serving.peers.with_mosec import JsonWorker, serve
from cvaformer.model.engines.engine import usable_cores

WORKERS, SERIES_AT_ONCE, PORT = map(int, sys.argv[1:])  # a spawned worker gets the same ones


class Worker(JsonWorker):
    def __init__(self) -> None:
        import torch

        from benchmarks.accuracy.chronos2 import pipeline

        super().__init__()
        torch.set_num_threads(max(1, usable_cores() // WORKERS))
        self._pipeline = pipeline()

    def forward(self, data: Any) -> Any:
        requests = data["requests"]
        inputs = [np.array([*each["history"].values()], np.float32) for each in requests]
        horizon, levels = requests[0]["horizon"], requests[0]["quantiles"]
        found, _ = self._pipeline.predict_quantiles(
            inputs, horizon, levels, batch_size=SERIES_AT_ONCE
        )
        return {"results": [np.ascontiguousarray(each.numpy()) for each in found]}


if __name__ == "__main__":
    serve(Worker, PORT, WORKERS, batch=1, patience_ms=0)
