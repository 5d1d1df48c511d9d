"""The pretrained member learns nothing. Fitting finds a copy of it, and the rows it can afford."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from cvaformer.data.errors import InputError
from cvaformer.data.record import Record
from cvaformer.model import untrained
from cvaformer.model.checkpoints.checkpoint import CheckpointError, StoredMember
from cvaformer.model.engines.engine import Runtime
from cvaformer.model.members.pretrained import LONGEST_CONTEXT, Pretrained, chosen_source
from cvaformer.model.networks.settings import FittedPretrained
from cvaformer.training.fit.fitter import Fitter, LeftOutError, RunContext
from cvaformer.training.samples.examples import ExampleSource

FEWEST_ROWS = 256  # of context that are worth its cost, where the table has them


class PretrainedSettings(Record):
    tokens: int = Field(default=1100, ge=1)  # that one window may cost
    least_gain: float = Field(default=0.02, lt=1)  # in the held-out error, for it to be kept


class PretrainedFitter(Fitter):
    class Settings(Record):
        pretrained: PretrainedSettings = PretrainedSettings()

    def __init__(self, kind: str, context: RunContext, parent: StoredMember | None = None) -> None:
        super().__init__(kind, context)
        settings = context.recipe.read(self.Settings).pretrained
        self.least_gain, self.stored = settings.least_gain, parent or self._find()
        self.fitted = FittedPretrained(**self.stored.record.fitted)
        if not parent:
            rows = self._affordable(settings.tokens)
            self.fitted = self.fitted.model_copy(update={"context": rows})

    def member(self) -> Pretrained:
        return Pretrained(self.layout, self._loaded.engine, self.fitted)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        untrained.copy_files(self.stored, folder)
        return {"fitted": self.fitted.model_dump(), "fast": self.stored.record.fast}

    @cached_property
    def _loaded(self) -> Pretrained:
        runtime = Runtime("cpu" if self.context.device == "cpu" else "auto")
        return Pretrained.load(self.stored, runtime)

    def _find(self) -> StoredMember:
        """The served version's copy spares a fresh machine the download and the export."""
        for checkpoint in self.context.served:
            record = checkpoint.manifest.members.get(self.kind)
            if record and (record.fitted["source"], record.fitted["revision"]) == chosen_source():
                try:
                    checkpoint.verify()
                except CheckpointError:
                    continue
                return checkpoint.member(self.kind)
        try:
            return untrained.cached_checkpoint().member(untrained.NAME)
        except (InputError, OSError) as error:
            raise LeftOutError(str(error)) from error

    def _affordable(self, budget: int) -> int:
        fitted, horizon = self.fitted, self.layout.horizon
        variables = len(self.layout.columns) - len(self.layout.static)
        if horizon > fitted.longest_horizon:
            raise LeftOutError(f"It forecasts at most {fitted.longest_horizon:,} steps at once.")
        wanted = min(LONGEST_CONTEXT, self.context.most_rows)
        rows = min(
            wanted, (budget - fitted.tokens(variables, 0, horizon)) // variables * fitted.patch
        )
        if rows < (least := min(wanted, FEWEST_ROWS)):
            raise LeftOutError(
                f"A window would cost it {fitted.tokens(variables, least, horizon):,} tokens, and "
                f"the budget, `pretrained.tokens`, is {budget:,}."
            )
        return rows


FITTER = PretrainedFitter
