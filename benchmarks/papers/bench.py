"""Training a run's model with the product's own trainer, and nothing that a score does not need."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from benchmarks.papers.runs import Model
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.ensemble import Ensemble
from cvaformer.training.config.recipe import Recipe, load_recipe
from cvaformer.training.publish.provenance import LIBRARIES, fingerprint
from cvaformer.training.run import Run
from cvaformer.training.samples.examples import ExampleSource

STAGES = {"cvaformer": "branches", "sellm": "segments"}


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path  # holds each model's best weights, and its state while it trains
    multiple: int = 1  # of every budget
    device: str = "cpu"

    def recipe(self, model: Model) -> Recipe:
        recipe = load_recipe(model.architecture, model.preset, model.settings)
        stage = STAGES[model.architecture]
        longer = {stage: {"rounds": recipe.sections[stage]["rounds"] * self.multiple}}
        return load_recipe(model.architecture, model.preset, model.settings, longer)

    def fit(
        self,
        model: Model,
        recipe: Recipe,
        training: ExampleSource,
        validation: ExampleSource,
        everything: ExampleSource | None = None,
    ) -> tuple[Ensemble, dict]:
        """The members with their best weights by `validation`, and a record of how they were made.

        Given `everything`, they are then refitted on that, as `cvaformer train` does.
        """
        progress = Progress(console=Console(stderr=True, highlight=False), disable=True)
        run = Run(ModelStore(self.cache), model.data, self.device, model.seed, None, progress)
        with self.lock(repr(model)):  # another process may be training the same model
            context = run.fit(recipe, training, validation)
            if everything:
                run.refit(context, everything)
        stage = context.fitters[model.architecture].stage
        steps = stage.rounds * (stage.round_steps or 0) * (1 + getattr(stage, "warm_up", 0))
        record = {
            "trained_on": model.data,
            "fingerprint": fingerprint(training.cutter),
            "training_windows": len(training.origins),
            "lookback": training.cutter.layout.lookback,
            "seed": model.seed,
            "budget": {"steps": steps, "batch": stage.batch, "multiple": self.multiple},
            "curves": [
                point.model_dump() for fitter in context.fitters.values() for point in fitter.curves
            ],
            "recipe": recipe.model_dump(mode="json", exclude={"given"}),
            "device": self.device,
            "libraries": {name: version(name) for name in LIBRARIES},
        }
        members = {name: fitter.member() for name, fitter in context.fitters.items()}
        return Ensemble(context.layout, members, recipe.members), record

    def lock(self, name: str) -> FileLock:
        return FileLock(self.cache / ".locks" / hashlib.sha256(name.encode()).hexdigest()[:16])
