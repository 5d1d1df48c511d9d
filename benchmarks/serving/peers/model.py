"""The model that peers serve. It gives the fields of our default answer, and checks no input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.serving.peers.setup import Setup
from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.arrays import Floats
from cvaformer.data.prepare import PRIORS
from cvaformer.data.windows import Windows
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import Runtime, usable_cores
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.members.neural import CVAformerMember
from cvaformer.model.rollout import roll_out
from cvaformer.service.forecasts.window import WindowBuilder


class PeerModel:
    def __init__(self, setup: Setup) -> None:
        checkpoint = Checkpoint.open(setup.folder)
        self._layout = checkpoint.manifest.layout
        self._builder = WindowBuilder(self._layout, checkpoint.manifest.table_options)
        self._ensemble = _ensemble(
            checkpoint, setup.around, max(1, usable_cores() // setup.workers)
        )

    def answer(
        self, requests: Sequence[Mapping[str, Any]], *, plain_lists: bool = False
    ) -> list[dict[str, Any]]:
        layout = self._layout
        built = [
            self._builder.build(ForecastRequest.model_construct(**each), layout.horizon, {})
            for each in requests
        ]
        result = roll_out(
            self._ensemble, Windows.join([each.window for each in built]), {"branches", "gate"}
        )

        def named(values: Floats) -> dict[str, Any]:
            rows = values.tolist() if plain_lists else np.ascontiguousarray(values)
            return {name: rows[layout.position[name]] for name in layout.targets}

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


def _ensemble(checkpoint: Checkpoint, around: str, threads: int) -> Ensemble:
    if around != "torch":
        return Ensemble.load(checkpoint, Runtime("cpu", threads=threads))
    import torch

    from cvaformer.model.engines.torch_engine import TorchEngine

    torch.set_num_threads(threads)
    layout, stored = checkpoint.manifest.layout, checkpoint.member("cvaformer")
    engine = TorchEngine(CVAformerMember.load_module(stored), "cpu")  # with nothing folded
    return Ensemble(layout, {"cvaformer": CVAformerMember(layout, engine)}, {"cvaformer": 1.0})
