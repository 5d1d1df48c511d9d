"""The model that peers serve: the torch module with LoRA unmerged and nothing folded.

It gives the fields of our default answer, and skips our checks on the input.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cvaformer.data.arrays import Floats
from cvaformer.data.prepare import PRIORS
from cvaformer.data.windows import Windows
from cvaformer.model.checkpoint import Checkpoint
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.loading import load_network
from cvaformer.model.predictor import Predictor
from cvaformer.service.schemas import ForecastRequest
from cvaformer.service.window import WindowBuilder


class Request(BaseModel):
    history: dict[str, list[float | None]]
    end: str | int | None = None
    future: dict[str, list[float | None]] | None = None


class AsTrained:
    def __init__(self, folder: Path) -> None:
        checkpoint = Checkpoint.open(folder)
        self._layout = checkpoint.manifest.layout
        self._builder = WindowBuilder(self._layout, checkpoint.manifest.table_options)
        engine = TorchEngine(load_network(checkpoint), "cpu")
        self._predictor = Predictor(self._layout, checkpoint.manifest.calibration, engine)

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        layout = self._layout
        built = [
            self._builder.build(ForecastRequest.model_construct(**dict(each)), layout.horizon)
            for each in requests
        ]
        result = self._predictor.predict(Windows.join([each.window for each in built]))

        def named(values: Floats) -> dict[str, Any]:
            return {name: values[layout.position[name]].tolist() for name in layout.targets}

        return [
            {
                "timestamps": anchor and anchor.next_times(layout.horizon),
                "forecast": named(result.forecast[row]),
                "branches": {name: named(values[row]) for name, values in result.branches.items()},
                "gate": None if result.gate is None else named(result.gate[row].mean(axis=-1)),
                "priors": {
                    name: dict(zip(PRIORS, values, strict=True))
                    for name, values in named(result.priors[row]).items()
                },
            }
            for row, (_, anchor, _) in enumerate(built)
        ]
