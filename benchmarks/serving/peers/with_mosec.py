"""mosec, with orjson in place of the standard encoder."""

import os
from typing import Any

import mosec
import orjson

from benchmarks.serving.peers.model import PeerModel
from benchmarks.serving.peers.setup import LOOPBACK, Setup


class Worker(mosec.Worker):
    def __init__(self) -> None:
        super().__init__()
        self._model = PeerModel(Setup.from_command_line())  # a spawned worker gets the same one

    def deserialize(self, data: bytes) -> Any:
        return orjson.loads(data)

    def forward(self, data: Any) -> Any:
        if self.max_batch_size == 1:
            return self._model.answer([data])[0]
        return self._model.answer(data)

    def serialize(self, data: Any) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)


if __name__ == "__main__":
    given = Setup.from_command_line()
    os.environ.update(
        MOSEC_ADDRESS=LOOPBACK,
        MOSEC_PORT=str(given.port),
        MOSEC_TIMEOUT="30000",
        MOSEC_LOG_LEVEL="warning",
    )
    server = mosec.Server()
    server.append_worker(
        Worker, given.workers, given.batch, max_wait_time=given.patience_ms, route="/forecast"
    )
    server.run()
