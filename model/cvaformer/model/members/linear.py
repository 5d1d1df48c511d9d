"""One linear map for all variables, from the mean-centred window to the horizon."""

from collections.abc import Set
from pathlib import Path
from typing import Self

from safetensors.numpy import load_file, save

from cvaformer.data.arrays import Floats
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import Prepared
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.engine import Runtime
from cvaformer.model.members.member import Member, MemberForecast

RIDGE = "ridge.safetensors"


class Linear(Member):
    def __init__(self, layout: Layout, weights: Floats) -> None:
        super().__init__(layout)
        self.weights = weights  # (lookback, horizon)

    @classmethod
    def load(cls, stored: StoredMember, runtime: Runtime) -> Self:
        return cls(stored.layout, load_file(stored.folder / RIDGE)["weights"])

    def save(self, folder: Path) -> None:
        (folder / RIDGE).write_bytes(save({"weights": self.weights}))

    def predict(self, windows: Prepared, wanted: Set[str]) -> MemberForecast:
        past = windows.inputs["past"][:, : len(self.layout.targets)]
        return MemberForecast(windows.restore(past @ self.weights))
