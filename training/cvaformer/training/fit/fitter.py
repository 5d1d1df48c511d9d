"""What training asks of each kind of member."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from rich.progress import Progress

from cvaformer.data.layout import Layout
from cvaformer.data.record import Record
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.checkpoints.manifest import CurvePoint
from cvaformer.model.members import MEMBERS
from cvaformer.model.members.member import Member
from cvaformer.training.config.recipe import Recipe
from cvaformer.training.fit.resume import SavedState
from cvaformer.training.samples.examples import ExampleSource


@dataclass(frozen=True)
class RunContext:
    """What all the fitters of one run share."""

    layout: Layout
    recipe: Recipe
    device: str
    seed: int
    saved: SavedState
    progress: Progress
    fitters: dict[str, "Fitter"] = field(default_factory=dict)  # fitted in order, baselines first


class Fitter:
    """As it stands, that of a member that learns nothing."""

    Settings: ClassVar[type[Record]] = Record  # its fields are the recipe's sections that it reads
    curves: tuple[CurvePoint, ...] = ()
    time_share = 0.0  # of --time-limit, relative to the other fitters

    def __init__(self, kind: str, context: RunContext, parent: StoredMember | None = None) -> None:
        """With a `parent`, start from what that learned. `refit` is then called without `fit`."""
        self.kind, self.context, self.layout = kind, context, context.layout

    def fit(self, training: ExampleSource, validation: ExampleSource, seconds: float) -> None:
        """Learn from `training`, and choose whatever needs choosing by `validation`."""

    def refit(self, everything: ExampleSource, seconds: float, weight: float) -> None:
        """Carry on. `weight`, from 0 to 1, is how much these rows count against the earlier."""

    def member(self) -> Member:
        """As it forecasts now."""
        return MEMBERS[self.kind](self.layout)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        """Write its files, and return its fields of `MemberRecord`. `sample` is for checks."""
        return {}


def fitter_of(kind: str) -> type[Fitter]:
    """The `FITTER` of the file in `training/members/` that is named after the kind, if any."""
    module = f"cvaformer.training.members.{kind}"
    return import_module(module).FITTER if find_spec(module) else Fitter
