"""LitServe with its ZeroMQ queue, and with orjson in place of FastAPI's slow encoder."""

from typing import Any

import litserve
import orjson
from fastapi import Response

from benchmarks.serving.peers.model import PeerModel
from benchmarks.serving.peers.setup import LOOPBACK, Setup


class Api(litserve.LitAPI):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.batch, setup.patience_ms / 1000, api_path="/forecast")
        self._setup = setup

    def setup(self, device: str) -> None:
        self._model = PeerModel(self._setup)

    def predict(self, requests: Any) -> Any:
        if self.max_batch_size == 1:
            return self._model.answer([requests])[0]
        return self._model.answer(requests)

    def encode_response(self, output: Any) -> Response:
        body = orjson.dumps(output, option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(body, media_type="application/json")


if __name__ == "__main__":
    given = Setup.from_command_line()
    server = litserve.LitServer(
        Api(given), "cpu", workers_per_device=given.workers, fast_queue=True
    )
    server.run(LOOPBACK, given.port, 1, log_level="warning", generate_client_file=False)
