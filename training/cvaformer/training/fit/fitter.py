"""What training asks of each kind of member."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from rich.progress import Progress

from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.record import Record
from cvaformer.data.wording import listed
from cvaformer.evaluation.verdict import PART_TITLES
from cvaformer.model.checkpoints.checkpoint import Checkpoint, StoredMember
from cvaformer.model.checkpoints.manifest import CurvePoint
from cvaformer.model.members import BASELINES, MEMBERS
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
    most_rows: int = 0  # that a member may read, beyond the look-back of the others
    served: Sequence[Checkpoint] = ()  # whose files a member may reuse
    fitters: dict[str, "Fitter"] = field(default_factory=dict)  # fitted in order, baselines first
    notes: list[str] = field(default_factory=list)

    def leave_out(self, kind: str, reason: str) -> None:
        self.notes.append(f"{PART_TITLES.get(kind, kind)} was left out. {reason}")


class LeftOutError(Exception):
    """Raised by a new fitter whose member cannot join. Training says why, and goes on."""


class Fitter:
    """As it stands, that of a member that learns nothing."""

    Settings: ClassVar[type[Record]] = Record  # its fields are the recipe's sections that it reads
    learns: ClassVar[bool] = False  # from the table, so that it needs rows to train on
    least_gain: float | None = None  # for a dear member: what it must spare of the error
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


def add_fitters(context: RunContext, *, learning: bool = True) -> None:
    """Those of the baselines and of the recipe's members. Some members need no `learning`."""
    recipe, baselines = context.recipe, BASELINES.values()
    kinds = {kind: fitter_of(kind) for kind in (*baselines, *recipe.members)}
    read = sorted({name for fitter in kinds.values() for name in fitter.Settings.model_fields})
    if unread := recipe.sections.keys() - read:
        raise InputError(f"Setting {min(unread)}: this preset only has sections {listed(read)}.")
    for kind, fitter_type in kinds.items():
        try:
            if learning or kind in baselines or not fitter_type.learns:
                context.fitters[kind] = fitter_type(kind, context)
        except LeftOutError as error:
            context.leave_out(kind, str(error))
