"""What most teams would write: an ordinary FastAPI handler, with no batching."""

from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.serving.peers.model import PeerModel
from benchmarks.serving.peers.setup import LOOPBACK, Setup


class Request(BaseModel):
    history: dict[str, list[float | None]]
    end: str | int | None = None
    future: dict[str, list[float | None]] | None = None


def main(setup: Setup) -> None:
    model, app = PeerModel(setup), FastAPI()

    @app.post("/forecast")
    def forecast(request: Request) -> dict[str, Any]:
        return model.answer([dict(request)], plain_lists=True)[0]

    uvicorn.run(app, host=LOOPBACK, port=setup.port, access_log=False)


if __name__ == "__main__":
    main(Setup.from_command_line())
