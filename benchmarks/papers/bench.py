"""Training a run's model with the product's own trainer, and nothing that a score does not need."""

import hashlib
import math
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from benchmarks.papers.runs import Model
from cvaformer.data.layout import Layout
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.loading import Network, fold
from cvaformer.model.predictor import Predictor
from cvaformer.model.quantiles import Calibration
from cvaformer.training.config.recipe import Recipe, changed
from cvaformer.training.fit.backbones import prepare_recipe
from cvaformer.training.publish.provenance import LIBRARIES, fingerprint
from cvaformer.training.run import Run
from cvaformer.training.samples.examples import ExampleSource

ROUNDS = 4  # looks at the validation rows, for each multiple of the budget
PATIENCE = 5
PASSES = 50  # so that a round on very few windows still takes its steps
VALIDATION_SAMPLES = {"branches": 4000, "segments": 1500}  # by stage


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path  # holds each model's best weights, and its state while it trains
    multiple: int = 1  # of every budget
    device: str = "cpu"

    def recipe(self, model: Model) -> Recipe:
        recipe = prepare_recipe(model.architecture, model.preset, model.settings)
        if model.budget is None:
            return recipe
        (stage,) = recipe.stages
        schedule = {
            "batch": model.budget.batch,
            "batch_tokens": model.budget.batch,
            "round_steps": math.ceil(model.budget.steps / ROUNDS),
            "rounds": ROUNDS * self.multiple,
            "patience": PATIENCE,
            "passes": PASSES,
            "validation_tokens": VALIDATION_SAMPLES[stage] * self.multiple,
        }
        return changed(recipe, {"whole_windows": True, stage: schedule})

    def fit(
        self,
        model: Model,
        recipe: Recipe,
        training: ExampleSource,
        validation: ExampleSource,
        everything: ExampleSource | None = None,
    ) -> tuple[Network, dict]:
        """The network with its best weights by `validation`, and a record of how it was made.

        Given `everything`, it is then refitted on that, as `cvaformer train` does.
        """
        progress = Progress(console=Console(stderr=True, highlight=False), disable=True)
        run = Run(ModelStore(self.cache), model.data, self.device, model.seed, None, progress)
        with self.lock(repr(model)):  # another process may be training the same model
            fitter = run.fit(recipe, training, validation)
            if everything:
                fitter.refit(everything, math.inf)
        budget = model.budget
        record = {
            "trained_on": model.data,
            "fingerprint": fingerprint(training.cutter),
            "training_windows": len(training.origins),
            "lookback": training.cutter.layout.lookback,
            "seed": model.seed,
            "budget": budget and {"steps": budget.steps * self.multiple, "batch": budget.batch},
            "curves": [point.model_dump() for point in fitter.curves],
            "recipe": fitter.recipe.model_dump(
                mode="json", exclude={"network": {"backbone_config"}}
            ),
            "device": self.device,
            "libraries": {name: version(name) for name in LIBRARIES},
        }
        return fold(fitter.network), record

    def predictor(self, network: Network, layout: Layout) -> Predictor:
        """It is asked for no quantiles, so it needs no calibration."""
        uncalibrated = Calibration(by_target=(), by_step=())
        return Predictor(layout, uncalibrated, TorchEngine(network, self.device))

    def lock(self, name: str) -> FileLock:
        return FileLock(self.cache / ".locks" / hashlib.sha256(name.encode()).hexdigest()[:16])
