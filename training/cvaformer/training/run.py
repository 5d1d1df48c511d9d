"""One training run, from a table that has been read to a published checkpoint."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.progress import Progress

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.data.wording import listed
from cvaformer.evaluation.backtest import backtest
from cvaformer.evaluation.error_scales import error_scales, held_out_error_scales
from cvaformer.evaluation.origins import origins_between, series_ends
from cvaformer.model.checkpoints.checkpoint import Checkpoint, seal
from cvaformer.model.checkpoints.manifest import Manifest, MemberRecord
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.members import BASELINES
from cvaformer.model.pipeline import Pipeline
from cvaformer.training.combine.calibrate import calibrate, needed_stretches, stretches_after_gaps
from cvaformer.training.combine.weights import choose_weights
from cvaformer.training.config.recipe import Recipe
from cvaformer.training.config.split import Split
from cvaformer.training.fit.fitter import Fitter, RunContext, fitter_of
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
        self, table: Table, layout: Layout, recipe: Recipe, split: Split, *, refit: bool
    ) -> Checkpoint:
        """Fit, calibrate and score on the split; then, with `refit`, learn from all rows."""
        cutter = WindowCutter(table, layout)
        training = _fitting_source(cutter, recipe, split.training)
        validation, test = (
            ExampleSource(
                cutter,
                origins_between(cutter, start, stop, layout.min_history),
                held_out_error_scales(cutter, split.training, stop),
            )
            for start, stop in ((split.training, split.validation), (split.validation, split.test))
        )
        if not len(validation.origins):
            raise InputError(
                "The validation rows hold no target value. Choose others with --split."
            )
        context, ensemble = self.fit(recipe, training, validation, 1 - REFIT_TIME_SHARE * refit)

        tokens = recipe.held_out_tokens
        stretches = [needed_stretches(ensemble, validation.thinned(tokens))]
        by_gap = stretches_after_gaps(ensemble, validation.thinned(tokens // 4))
        calibration = calibrate(layout, stretches, validation.horizons, by_gap)
        scores = None
        if len(test.origins):
            pipeline = Pipeline(replace(ensemble, calibration=calibration))
            # An explicit split is a benchmark, so every one of its windows is scored.
            scores = backtest(pipeline, test.thinned(tokens) if refit else test).scores()
        if refit:
            if len(test.origins):
                stretches.append(needed_stretches(ensemble, test.thinned(tokens)))
                horizons = validation.horizons + test.horizons
                calibration = calibrate(layout, stretches, horizons, by_gap)
            self.progress.console.print("Scored. Now learning from the held-out rows too.")
            self.refit(context, _fitting_source(cutter, recipe, split.test), REFIT_TIME_SHARE)
        manifest = Manifest(
            layout=layout,
            members={},
            calibration=calibration,
            parts={name: round(weight, 4) for name, weight in ensemble.weights.items()},
            scores=scores,
            recipe=recipe.model_dump(mode="json"),
            seed=self.seed,
            **provenance(
                cutter,
                fitted_ends=split.test if refit else split.training,
                used_ends=split.test if refit else split.validation,
            ),
        )
        return self._publish(context, ensemble.weights, manifest, validation)

    def from_checkpoint(self, table: Table, parent: Checkpoint) -> Checkpoint:
        """Refit the parent on this table. Its choices, calibration and scores carry over."""
        parent.verify()
        old = parent.manifest
        recipe = Recipe.model_validate(old.recipe)
        cutter, ends = WindowCutter(table, old.layout), series_ends(table, old.layout.targets)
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
        weights = {name: record.weight for name, record in old.members.items()}
        return self._publish(context, weights, old.model_copy(update=changes), everything)

    def fit(
        self, recipe: Recipe, training: ExampleSource, validation: ExampleSource, share: float = 1.0
    ) -> tuple[RunContext, Ensemble]:
        """New members, fitted in that `share` of the time limit, and weighted.

        Until the context's saved state is cleared, a second call reloads them.
        """
        windows = (hashlib.sha256(s.origins.tobytes()).hexdigest() for s in (training, validation))
        context = self._context(training.cutter, recipe, share, *windows)
        kinds = {kind: fitter_of(kind) for kind in (*BASELINES.values(), *recipe.members)}
        read = sorted({name for fitter in kinds.values() for name in fitter.Settings.model_fields})
        if unread := recipe.sections.keys() - read:
            raise InputError(
                f"Setting {min(unread)}: this preset only has sections {listed(read)}."
            )
        for kind, fitter_type in kinds.items():
            context.fitters[kind] = fitter_type(kind, context)
        for fitter, seconds in self._seconds(context, share):
            fitter.fit(training, validation, seconds)
        members = {name: fitter.member() for name, fitter in context.fitters.items()}
        ensemble = Ensemble(context.layout, members, recipe.members)
        weights = choose_weights(ensemble, recipe.members, validation, recipe.held_out_tokens)
        return context, replace(ensemble, weights=weights)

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

    def _context(self, cutter: WindowCutter, recipe: Recipe, *others: Any) -> RunContext:
        """Saved state is only picked up by a run with the same data and settings."""
        settings = (cutter.layout.model_dump(), recipe, self.seed, self.time_limit, others)
        key = hashlib.sha256(repr((fingerprint(cutter), settings)).encode()).hexdigest()[:16]
        saved = SavedState(self.store.folder(self.name) / f".resume-{key}")
        return RunContext(cutter.layout, recipe, self.device, self.seed, saved, self.progress)

    def _publish(
        self,
        context: RunContext,
        weights: Mapping[str, float],
        manifest: Manifest,
        sample: ExampleSource,
    ) -> Checkpoint:
        def write(folder: Path) -> None:
            members = {}
            for name, fitter in context.fitters.items():
                (folder / name).mkdir()
                record = {"kind": fitter.kind, "folder": name, "weight": weights.get(name, 0)}
                members[name] = MemberRecord.model_validate(
                    record | fitter.save(folder / name, sample)
                )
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
