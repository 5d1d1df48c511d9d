"""mosec, with orjson in place of the standard encoder."""

import os
from typing import Any

import mosec
import orjson

from benchmarks.serving.peers.model import PeerModel
from benchmarks.serving.peers.setup import LOOPBACK, Setup


class JsonWorker(mosec.Worker):
    def deserialize(self, data: bytes) -> Any:
        return orjson.loads(data)

    def serialize(self, data: Any) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)


class Worker(JsonWorker):
    def __init__(self) -> None:
        super().__init__()
        self._model = PeerModel(Setup.from_command_line())  # a spawned worker gets the same one

    def forward(self, data: Any) -> Any:
        if self.max_batch_size == 1:
            return self._model.answer([data])[0]
        return self._model.answer(data)


def serve(worker: type[JsonWorker], port: int, workers: int, batch: int, patience_ms: int) -> None:
    os.environ.update(
        MOSEC_ADDRESS=LOOPBACK,
        MOSEC_PORT=str(port),
        MOSEC_TIMEOUT="300000",
        MOSEC_LOG_LEVEL="warning",
    )
    server = mosec.Server()
    server.append_worker(worker, workers, batch, max_wait_time=patience_ms, route="/forecast")
    server.run()


if __name__ == "__main__":
    given = Setup.from_command_line()
    serve(Worker, given.port, given.workers, given.batch, given.patience_ms)
