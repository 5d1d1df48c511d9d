"""Exponential smoothing learns nothing, but may read more rows than the networks do."""

from pathlib import Path
from typing import Any

from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.members.smoothing import Smoothing
from cvaformer.training.fit.fitter import Fitter, RunContext
from cvaformer.training.samples.examples import ExampleSource


class SmoothingFitter(Fitter):
    def __init__(self, kind: str, context: RunContext, parent: StoredMember | None = None) -> None:
        super().__init__(kind, context)
        self.rows = parent.record.fitted["rows"] if parent else context.most_rows

    def member(self) -> Smoothing:
        return Smoothing(self.layout, self.rows)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        return {"fitted": {"rows": self.member().rows}}


FITTER = SmoothingFitter
