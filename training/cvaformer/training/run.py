"""One training run, from a table that has been read to a published checkpoint."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.progress import Progress
from safetensors.numpy import save

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.backtest import backtest
from cvaformer.evaluation.error_scales import error_scales, held_out_error_scales
from cvaformer.model.checkpoints.checkpoint import RIDGE, Checkpoint, seal
from cvaformer.model.checkpoints.manifest import Manifest
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.blend import PARTS, Blend
from cvaformer.model.networks.loading import Network, load_network
from cvaformer.model.networks.sellm import SELLM
from cvaformer.model.predictor import Predictor
from cvaformer.training.combine.calibrate import calibrate, needed_stretches
from cvaformer.training.config.recipe import Recipe
from cvaformer.training.config.split import Split, origins_between, series_ends
from cvaformer.training.export.graphs import write_network
from cvaformer.training.export.precision import check_bfloat16
from cvaformer.training.fit.backbones import start_network
from cvaformer.training.fit.fitter import Fitter
from cvaformer.training.fit.loop import Surroundings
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
        seconds = self.time_limit or math.inf
        fitter = self.fit(recipe, training, validation, seconds * (1 - REFIT_TIME_SHARE * refit))
        network = fitter.network

        engine, tokens = TorchEngine(network, self.device), recipe.held_out_tokens
        stretches = [needed_stretches(engine, validation.thinned(tokens))]
        scores = None
        if len(test.origins):
            # An explicit split is a benchmark, so every one of its windows is scored.
            scored = test.thinned(tokens) if refit else test
            predictor = Predictor(layout, calibrate(layout, stretches), engine)
            scores = backtest(predictor, scored, fitter.ridge).scores()
        if refit:
            if len(test.origins):
                stretches.append(needed_stretches(engine, test.thinned(tokens)))
            self.progress.console.print("Scored. Now learning from the held-out rows too.")
            fitter.refit(_fitting_source(cutter, recipe, split.test), seconds * REFIT_TIME_SHARE)
        manifest = Manifest(
            layout=layout,
            network=fitter.recipe.network,
            calibration=calibrate(layout, stretches),
            parts=_parts(network),
            scores=scores,
            recipe=recipe.model_dump(mode="json", exclude={"network"}),
            seed=self.seed,
            ridge_penalty=fitter.penalty,
            curves=tuple(fitter.curves),
            **provenance(
                cutter,
                fitted_ends=split.test if refit else split.training,
                used_ends=split.test if refit else split.validation,
            ),
        )
        return self._publish(fitter, manifest, validation)

    def fit(
        self,
        recipe: Recipe,
        training: ExampleSource,
        validation: ExampleSource,
        seconds: float = math.inf,
    ) -> Fitter:
        """A new network, fitted. Until its saved state is cleared, a second call reloads it."""
        torch.manual_seed(self.seed)
        network, settings = start_network(training.cutter.layout, recipe.network)
        recipe = recipe.model_copy(update={"network": settings})
        windows = (hashlib.sha256(s.origins.tobytes()).hexdigest() for s in (training, validation))
        surroundings = self._surroundings(training.cutter, recipe, seconds, *windows)
        fitter = Fitter(network.to(self.device), recipe, surroundings)
        fitter.fit(training, validation, seconds)
        return fitter

    def from_checkpoint(self, table: Table, parent: Checkpoint) -> Checkpoint:
        """Refit the parent on this table. Its choices, calibration and scores carry over."""
        parent.verify()
        old = parent.manifest
        recipe = Recipe.model_validate({**old.recipe, "network": old.network})
        cutter, ends = WindowCutter(table, old.layout), series_ends(table, old.layout.targets)
        everything = _fitting_source(cutter, recipe, ends)
        network = load_network(parent).to(self.device)
        surroundings = self._surroundings(cutter, recipe, old.files)
        fitter = Fitter(network, recipe, surroundings, old.ridge_penalty, list(old.curves))
        fitter.ridge = parent.ridge()
        new = provenance(cutter, fitted_ends=ends, used_ends=ends)
        # A table of only the latest rows must not outweigh all that the parent learned.
        fitter.refit(everything, self.time_limit or math.inf, min(1, new["rows"] / old.rows))
        changes = {"parent": str(parent), "seed": self.seed, **with_parent(new, old)}
        return self._publish(fitter, old.model_copy(update=changes), everything)

    def _surroundings(self, cutter: WindowCutter, recipe: Recipe, *others: Any) -> Surroundings:
        """Saved state is only picked up by a run with the same data and settings."""
        settings = (cutter.layout.model_dump(), recipe, self.seed, self.time_limit, others)
        key = hashlib.sha256(repr((fingerprint(cutter), settings)).encode()).hexdigest()[:16]
        saved = SavedState(self.store.folder(self.name) / f".resume-{key}")
        return Surroundings(self.device, self.seed, saved, self.progress)

    def _publish(self, fitter: Fitter, manifest: Manifest, source: ExampleSource) -> Checkpoint:
        def write(folder: Path) -> None:
            fast = write_network(folder, fitter.network, source)
            bfloat16 = check_bfloat16(fitter.network, source, self.device)
            (folder / RIDGE).write_bytes(save({"weights": fitter.ridge}))
            seal(folder, manifest.model_copy(update={"fast": fast, "bfloat16": bfloat16}))

        bar = self.progress.add_task("export", total=None)
        checkpoint = self.store.publish(self.name, write)
        self.progress.remove_task(bar)
        fitter.surroundings.saved.clear()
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


def _parts(network: Network) -> dict[str, float]:
    if isinstance(network, SELLM):
        return {"sellm": 1.0}
    if not isinstance(network, Blend):
        return {"temporal": 1.0, "textual": 0.0}
    return {part: round(float(w), 4) for part, w in zip(PARTS, network.weights, strict=True)}
