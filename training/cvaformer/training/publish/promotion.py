"""Promoting a newly trained version, unless there is a reason to keep the served one."""

import math
import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.table import Table
from cvaformer.data.wording import listed
from cvaformer.evaluation.unseen import unseen_rows
from cvaformer.evaluation.verdict import FEW_WINDOWS
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.manifest import Manifest, Scores, Statistics
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.training.publish.provenance import is_before

FAR = 2.0  # widths of the known range; a change from winter to summer is about one
TINY = 0.01  # of a variable's usual size
FEWEST_QUIET_STEPS = 4
SKILL_MARGIN = 0.1  # on the logarithm of the error relative to the best baseline
SKILL_NOISE = 0.6  # more margin for a score from one horizon of rows; it falls with their root
LARGEST_RISE = 4  # of the error itself; a harder season raises it by less
FEWEST_ROWS = 0.5  # of the served version's
NEGLIGIBLE_ERROR = 0.01  # deviations; it keeps ratios of near-perfect scores steady


class NotPromotedError(InputError):
    """Training published `checkpoint`, but the served version stays, for these `reasons`."""

    def __init__(self, checkpoint: Checkpoint, reasons: Sequence[str]) -> None:
        super().__init__(checkpoint, reasons)
        self.checkpoint, self.reasons = checkpoint, tuple(reasons)

    def __str__(self) -> str:
        name, version = self.checkpoint.name, self.checkpoint.version
        return "\n".join(
            [
                f"{self.checkpoint} is published but not promoted:",
                *(f"- {reason}" for reason in self.reasons),
                f"To serve it anyway: cvaformer models promote {name} {version} "
                f"--models {shlex.quote(str(self.checkpoint.folder.parents[1]))}",
            ]
        )


def promote_if_safe(store: ModelStore, checkpoint: Checkpoint, table: Table) -> None:
    """Promote the checkpoint that was just trained on `table`, or raise `NotPromotedError`."""

    def check() -> None:
        if reasons := list(_objections(store, checkpoint, table)):
            raise NotPromotedError(checkpoint, reasons)

    store.promote(checkpoint.name, checkpoint.version, check)


def no_new_rows(store: ModelStore, checkpoint: Checkpoint) -> str | None:
    """A warning, if the table ends where the served version's did."""
    served = store.served(checkpoint.name)
    if served and (last := served.manifest.used_through) == checkpoint.manifest.used_through:
        return f"Warning: the table has no new rows. It ends at {last}, as it did for {served}."
    return None


def _objections(store: ModelStore, checkpoint: Checkpoint, table: Table) -> Iterator[str]:
    if store.promotion(checkpoint.name).rolled_back:
        yield "A rollback is in force until the next `cvaformer models promote`."
    served = store.served(checkpoint.name)
    if not served or not served.manifest.trained:
        return  # anything is better than nothing
    old, new = served.manifest, checkpoint.manifest
    if changes := list(_layout_changes(old.layout, new.layout)):
        yield from changes  # rows and scores cannot be compared across such a change
        return
    yield from _cut_short(served, new)
    if new.data_fingerprint != old.data_fingerprint:
        yield from _broken_feed(served, table)
    yield from _lost_skill(served, new)


def _layout_changes(old: Layout, new: Layout) -> Iterator[str]:
    """What would break the requests that callers send today, or their use of the answers."""
    for role, before, after in (
        ("variables", old.given.variables, new.given.variables),
        ("targets", old.targets, new.targets),
        ("known variables", old.given.known, new.given.known),
        ("static columns", (*old.static,), (*new.static,)),
    ):
        moves = {"added": {*after} - {*before}, "removed": {*before} - {*after}}
        if told := [f"{listed(sorted(names))} {how}" for how, names in moves.items() if names]:
            yield f"The {role} changed: {'; '.join(told)}."
            break  # a changed variable is usually a changed target too
    if old.frequency != new.frequency:
        yield f"The frequency changed from {old.frequency} to {new.frequency}."
    if old.horizon != new.horizon:
        yield f"The horizon changed from {old.horizon} to {new.horizon}."


def _cut_short(served: Checkpoint, new: Manifest) -> Iterator[str]:
    """An export that stopped halfway trains well, on less than the served version knew."""
    old = served.manifest
    if is_before(new.used_through, old.used_through):
        yield (
            f"It learned from rows through {new.used_through}, and {served} through "
            f"{old.used_through}. Check that the table is whole and the latest."
        )
    elif new.rows < FEWEST_ROWS * old.rows:
        yield (
            f"It learned from {new.rows:,} rows, and {served} from {old.rows:,}. "
            "Check that the table is whole."
        )


def _broken_feed(served: Checkpoint, table: Table) -> Iterator[str]:
    manifest = served.manifest
    new = unseen_rows(table, manifest)
    if not new.any():  # the table differs, so any of its rows may have been rewritten
        new = ~new
    season = max(manifest.layout.season, FEWEST_QUIET_STEPS)
    to_end = np.repeat(table.bounds[1:], np.diff(table.bounds)) - np.arange(len(new))
    latest, whole_season = new & (to_end <= season), bool((to_end[new] >= season).any())
    broken = {}
    for name, values in zip(table.variables, table.values.T, strict=True):
        if name in table.options.labels:  # each training gives labels numbers of its own
            continue
        known, present = manifest.statistics[name], ~np.isnan(values)
        if _is_far(values[new & present], known):
            broken[name] = values[new & present]
        elif _has_collapsed(values[latest & present], known, whole_season):
            broken[name] = values[latest & present]
    if broken:
        name, values = next(iter(broken.items()))
        known = manifest.statistics[name]
        yield (
            f"The new rows of {listed(list(broken))} are far outside what {served} knew: "
            f"{listed([name])} is {values.min():.4g} to {values.max():.4g}, and was "
            f"{known.min:.4g} to {known.max:.4g}. Check the feed and its units."
        )


def _is_far(values: Floats, known: Statistics) -> bool:
    """The mean distance counts, so one ordinary spike passes and one absurd value does not."""
    if not len(values) or not known.width:  # a variable that was always 0 has no scale to judge by
        return False
    return bool(np.abs(values - values.clip(known.min, known.max)).mean() > FAR * known.width)


def _has_collapsed(values: Floats, known: Statistics, whole_season: bool) -> bool:
    """A feed of zeros, or in a much larger unit, stays near the known range: judge its size."""
    tiny = TINY * math.hypot(known.mean, known.std)
    if not len(values) or np.abs(values).max() >= tiny:
        return False
    never_tiny = known.min > tiny or known.max < -tiny
    # Otherwise it may be night, or a closed day: it takes a whole cycle, and not of plain zeros.
    return never_tiny or (whole_season and bool(values.any()))


def _lost_skill(served: Checkpoint, manifest: Manifest) -> Iterator[str]:
    """A continued model is judged by its parent's scores: continuing does not redeem a bad one."""
    old, new = served.manifest.scores, manifest.scores
    if not old or not new or min(old.windows, new.windows) < FEW_WINDOWS:
        return
    # Windows overlap, so only about one in each horizon is fresh evidence.
    variance = sum(min(manifest.layout.horizon / scores.windows, 1) for scores in (old, new))
    before, after = _relative_error(old), _relative_error(new)
    if math.log(after / before) > SKILL_MARGIN + SKILL_NOISE * math.sqrt(variance):
        whose = f", carried over from {manifest.parent}," if manifest.parent else ""
        yield (
            f"Its held-out skill{whose} is clearly below that of {served}: its MAE is "
            f"{after:.2f} times the best baseline's, against {before:.2f}."
        )
        return
    # Scrambled rows defeat the baselines too, so the ratio to them hides it.
    before, after = (scores.forecasters["model"].mae for scores in (old, new))
    if after > LARGEST_RISE * (before + NEGLIGIBLE_ERROR):
        yield (
            f"Its held-out MAE is {after:.2f} standard deviations, and that of {served} was "
            f"{before:.2f}. Check the table's values and times."
        )


def _relative_error(scores: Scores) -> float:
    """Baselines scored on the same rows cancel out how hard those rows were."""
    errors = {name: score.mae + NEGLIGIBLE_ERROR for name, score in scores.forecasters.items()}
    return errors.pop("model") / min(errors.values())
