"""One training run, from a table that has been read to a published checkpoint."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.progress import Progress

from cvaformer.data.arrays import Ints
from cvaformer.data.effects import with_holiday_effects
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.error_scales import error_scales, held_out_error_scales
from cvaformer.evaluation.origins import origins_between, series_ends
from cvaformer.model import untrained
from cvaformer.model.checkpoints.checkpoint import Checkpoint, seal
from cvaformer.model.checkpoints.manifest import Manifest, MemberRecord
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.training.combine.combination import Combiner
from cvaformer.training.config.recipe import Recipe
from cvaformer.training.config.split import Split, describe_shortage, rows_before
from cvaformer.training.fit.fitter import Fitter, RunContext, add_fitters, fitter_of
from cvaformer.training.fit.resume import SavedState
from cvaformer.training.publish.provenance import fingerprint, provenance, with_parent
from cvaformer.training.samples.examples import ExampleSource

REFIT_TIME_SHARE = 0.3


@dataclass(frozen=True)
class Run:
    store: ModelStore
    name: str
    device: str
    seed: int
    time_limit: float | None
    progress: Progress

    def from_scratch(
        self,
        table: Table,
        layout: Layout,
        recipe: Recipe,
        split: Split,
        *,
        refit: bool,
        most_rows: int = 0,
    ) -> Checkpoint:
        """Fit, weigh and score on the split; then, with `refit`, learn from all rows.

        `most_rows` is how many a member may read, if that is more than the layout's look-back.
        """
        cutter = WindowCutter(table, layout)
        validation, test = (
            ExampleSource(
                cutter,
                origins_between(cutter, start, stop, layout.min_history),
                held_out_error_scales(cutter, split.training, stop),
            )
            for start, stop in ((split.training, split.validation), (split.validation, split.test))
        )
        if not split.validates:
            context = self._context(cutter, recipe, most_rows=most_rows)
            add_fitters(context, learning=False)
            combiner = Combiner.of(context, 0)
            combination = combiner.unjudged()
        elif not len(validation.origins):
            raise InputError(
                "The validation rows hold no target value. Choose others with --split."
            )
        else:
            training = _fitting_source(cutter, recipe, split.training)
            share = 1 - REFIT_TIME_SHARE * refit
            context = self.fit(recipe, training, validation, share, most_rows)
            combiner = Combiner.of(context, training.horizons)
            combination = combiner.combine(validation, test, final=refit)
        ensemble, gains, holidays = combination.ensemble, combination.gains, layout.holidays
        for name in context.fitters.keys() - ensemble.members.keys():
            least = context.fitters.pop(name).least_gain
            why = f"It lowered the held-out error by {gains[name]:.1%}, and must by {least:.0%}."
            context.leave_out(name, why)
        if refit and split.validates:
            self.progress.console.print("Now learning from the held-out rows too.")
            if holidays:  # some may have come round only in those rows
                rows = rows_before(table, split.test)
                holidays = with_holiday_effects(holidays, table, layout.targets, rows)
                cutter = WindowCutter(table, layout.changed(holidays=holidays))
            self.refit(context, _fitting_source(cutter, recipe, split.test), REFIT_TIME_SHARE)
        manifest = Manifest(
            layout=ensemble.layout.changed(holidays=holidays),
            dependence=combination.dependence,
            members=combiner.records(combination),
            calibration=ensemble.calibration,
            parts={n: w for n, w in ensemble.mean_weights.items() if n in combiner.prior},
            scores=combination.scores,
            notes=(*context.notes, *(describe_shortage(split, layout.horizon) if refit else ())),
            recipe=recipe.model_dump(mode="json"),
            seed=self.seed,
            **provenance(
                cutter,
                fitted_ends=split.test if refit else split.training,
                used_ends=split.test if refit else split.validation,
            ),
        )
        return self._publish(context, manifest, validation)

    def from_checkpoint(self, table: Table, parent: Checkpoint) -> Checkpoint:
        """Refit the parent on this table. Its choices, calibration and scores carry over."""
        parent.verify()
        old = parent.manifest
        recipe = Recipe.model_validate(old.recipe)
        cutter, ends = (
            WindowCutter(table, old.layout.recent),
            series_ends(table, old.layout.targets),
        )
        everything = _fitting_source(cutter, recipe, ends)
        context = self._context(cutter, recipe, old.files)
        for name, record in old.members.items():
            context.fitters[name] = fitter_of(record.kind)(
                record.kind, context, parent.member(name)
            )
        new = provenance(cutter, fitted_ends=ends, used_ends=ends)
        # A table of only the latest rows must not outweigh all that the parent learned.
        self.refit(context, everything, weight=min(1, new["rows"] / old.rows))
        changes = {"parent": str(parent), "seed": self.seed, **with_parent(new, old)}
        return self._publish(context, old.model_copy(update=changes), everything)

    def fit(
        self,
        recipe: Recipe,
        training: ExampleSource,
        validation: ExampleSource,
        share: float = 1.0,
        most_rows: int = 0,
    ) -> RunContext:
        """New members, fitted in that `share` of the time limit.

        Until the context's saved state is cleared, a second call reloads the networks.
        """
        windows = (hashlib.sha256(s.origins.tobytes()).hexdigest() for s in (training, validation))
        context = self._context(training.cutter, recipe, share, *windows, most_rows=most_rows)
        add_fitters(context)
        for fitter, seconds in self._seconds(context, share):
            fitter.fit(training, validation, seconds)
        return context

    def refit(
        self,
        context: RunContext,
        everything: ExampleSource,
        share: float = 1.0,
        weight: float = 1.0,
    ) -> None:
        for fitter, seconds in self._seconds(context, share):
            fitter.refit(everything, seconds, weight)

    def _seconds(self, context: RunContext, share: float) -> Iterator[tuple[Fitter, float]]:
        total = sum(fitter.time_share for fitter in context.fitters.values()) or 1
        for fitter in context.fitters.values():
            limit = self.time_limit and self.time_limit * share * fitter.time_share / total
            yield fitter, limit or math.inf

    def _context(
        self, cutter: WindowCutter, recipe: Recipe, *others: Any, most_rows: int = 0
    ) -> RunContext:
        """Saved state is only picked up by a run with the same data and settings."""
        settings = (cutter.layout.model_dump(), recipe, self.seed, self.time_limit, others)
        key = hashlib.sha256(repr((fingerprint(cutter), settings)).encode()).hexdigest()[:16]
        saved = SavedState(self.store.folder(self.name) / f".resume-{key}")
        served = [*filter(None, map(self.store.served, (self.name, untrained.NAME)))]
        rows = max(most_rows, cutter.layout.lookback)
        return RunContext(
            cutter.layout, recipe, self.device, self.seed, saved, self.progress, rows, served
        )

    def _publish(
        self,
        context: RunContext,
        manifest: Manifest,
        sample: ExampleSource,
    ) -> Checkpoint:
        def write(folder: Path) -> None:
            members = {}
            for name, fitter in context.fitters.items():
                (folder / name).mkdir()
                record = manifest.members[name].model_dump() | fitter.save(folder / name, sample)
                members[name] = MemberRecord.model_validate(record)
            seal(folder, manifest.model_copy(update={"members": members}))

        bar = self.progress.add_task("export", total=None)
        checkpoint = self.store.publish(self.name, write)
        self.progress.remove_task(bar)
        context.saved.clear()
        return checkpoint


def _fitting_source(cutter: WindowCutter, recipe: Recipe, ends: Ints) -> ExampleSource:
    layout = cutter.layout
    history = layout.lookback if recipe.whole_windows else layout.min_history
    origins = origins_between(cutter, cutter.table.bounds[:-1], ends, history)
    if not len(origins):
        raise InputError(
            f"No series has the {history + layout.horizon} rows of one training window, with "
            "values in it. Add rows, or shorten --horizon."
        )
    return ExampleSource(cutter, origins, error_scales(cutter, ends))
