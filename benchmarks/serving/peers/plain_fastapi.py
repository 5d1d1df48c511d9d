"""What most teams would write: an ordinary FastAPI handler around the torch module as trained.

python -m benchmarks.serving.peers.plain_fastapi CHECKPOINT_FOLDER PORT
"""

import sys
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from benchmarks.serving.peers.as_trained import AsTrained, Request


def main(folder: str, port: str) -> None:
    model, app = AsTrained(Path(folder)), FastAPI()

    @app.post("/forecast")
    def forecast(request: Request) -> dict[str, Any]:
        return model.answer([request])[0]

    @app.get("/ready")
    def ready() -> bool:
        return True

    uvicorn.run(app, host="127.0.0.1", port=int(port), access_log=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
