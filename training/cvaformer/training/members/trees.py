"""Fitting the boosted trees with LightGBM."""

import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import onnx
import torch
from pydantic import Field

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.record import Record
from cvaformer.model.checkpoints.checkpoint import StoredMember
from cvaformer.model.engines.engine import GRAPH
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.members.tree_features import tree_features
from cvaformer.model.members.trees import OUTPUTS, FittedTrees, Trees, sides_of
from cvaformer.model.quantiles import HIGH, LEVELS, LOW, NORMAL_SCORES, SIDES
from cvaformer.training.export.trees import trees_graph
from cvaformer.training.fit.fitter import Fitter, RunContext
from cvaformer.training.samples.corruption import degrade
from cvaformer.training.samples.examples import ExampleSource

STEPS = 8  # that are drawn for each batch: neighbouring steps say nearly the same
BATCH_TOKENS = 128
MOST_TARGETS = 2  # that are drawn for each window
PATIENCE = 30  # trees
MEDIAN_TIME = 0.7  # of a time limit
MOST_WEIGHT = 5  # of one row, in usual weights
FEWEST_FOR_REACH = 1000  # values; fewer do not show the tails
CARRIED_OVER = 0.8  # a continued model keeps its trees if its table holds less of the rows


class TreeSettings(Record):
    rows: int = Field(default=100_000, ge=100)  # each is one step of one target of one window
    trees: int = Field(default=200, ge=1)  # at most, for the median; the others get a fifth
    leaves: int = Field(default=48, ge=2)
    learning_rate: float = Field(default=0.08, gt=0)
    degrade: float = Field(default=0.03, ge=0, le=1)  # as for a network


class _Rows(NamedTuple):
    features: Floats  # (row, feature)
    errors: Floats  # (row,) the truth less the base, in deviations of its window
    weights: Floats  # (row,) that deviation in error scales
    by_mean: Bools  # (row,)


class TreesFitter(Fitter):
    learns, time_share = True, 0.3
    seconds = 0.0  # that growing the trees took

    class Settings(Record):
        trees: TreeSettings = TreeSettings()

    def __init__(self, kind: str, context: RunContext, parent: StoredMember | None = None) -> None:
        super().__init__(kind, context)
        self.settings = context.recipe.read(self.Settings).trees
        if parent:
            self.fitted = FittedTrees(**parent.record.fitted)
            self.graph = onnx.load(parent.folder / GRAPH)

    def fit(self, training: ExampleSource, validation: ExampleSource, seconds: float) -> None:
        held_out = self._rows(validation, self.settings.rows // 5, 0)
        started = time.monotonic()
        boosters = self._grow(training, held_out, seconds)
        self.seconds = time.monotonic() - started
        counts = {name: booster.num_trees() for name, booster in boosters.items()}
        self.fitted = FittedTrees(reach=_reach(boosters, held_out), counts=counts)

    def refit(self, everything: ExampleSource, seconds: float, weight: float) -> None:
        """Afresh, since trees cannot be moved a little."""
        # Out of time, it would lose the trees that were weighed and calibrated.
        if weight >= CARRIED_OVER and seconds >= self.seconds:
            self._grow(everything, None, math.inf)

    def member(self) -> Trees:
        with TemporaryDirectory() as folder:
            onnx.save(self.graph, path := Path(folder, GRAPH))
            return Trees(self.layout, OnnxEngine(path, "cpu"), self.fitted)

    def save(self, folder: Path, sample: ExampleSource) -> dict[str, Any]:
        onnx.save(self.graph, folder / GRAPH)
        return {"fitted": self.fitted.model_dump(mode="json")}

    def _grow(
        self, source: ExampleSource, held_out: _Rows | None, seconds: float
    ) -> dict[str, Any]:
        """Until `held_out` stops gaining, or else as many trees as did best before."""
        settings, started = self.settings, time.monotonic()
        rows = self._rows(source, settings.rows, settings.degrade)
        parts = [rows, *filter(None, [held_out])]
        # Few windows hold few independent rows, however many are drawn from them.
        per_leaf = max(20, round(len(rows.errors) / max(source.horizons, 1) / 4))
        common = {
            "num_leaves": settings.leaves,
            "learning_rate": settings.learning_rate,
            "min_data_in_leaf": min(per_leaf, 200),
            "feature_fraction": 0.5,
            "min_sum_hessian_in_leaf": 0,
            "feature_pre_filter": False,
            "seed": self.context.seed % 2**31,
            "num_threads": torch.get_num_threads(),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        sets = [lightgbm.Dataset(rows.features, params=common)]
        sets += [sets[0].create_valid(part.features) for part in parts[1:]]
        labels, boosters = [part.errors for part in parts], {}
        for name, own in self._objectives(rows).items():
            for dataset, part, label in zip(sets, parts, labels, strict=True):
                weights = part.weights**2 * part.by_mean if name == "mean" else part.weights
                dataset.set_label(label).set_weight(weights + 1e-9)
            most = max(1, settings.trees // (1 if name == "median" else 5))
            stops: list[Any] = [
                _stop_at(started + seconds * (MEDIAN_TIME if name == "median" else 1))
            ]
            stops += [lightgbm.early_stopping(PATIENCE, verbose=False)] if held_out else []
            boosters[name] = booster = lightgbm.train(
                common | own,
                sets[0],
                most if held_out else self.fitted.counts.get(name, 1),
                valid_sets=sets[1:],
                callbacks=stops,
            )
            if name == "median":
                labels = [part.errors - booster.predict(part.features) for part in parts]
        trees = {OUTPUTS.index(name): b.dump_model()["tree_info"] for name, b in boosters.items()}
        self.graph = trees_graph(trees, rows.features.shape[1], len(OUTPUTS))
        return boosters

    def _objectives(self, rows: _Rows) -> dict[str, dict[str, Any]]:
        """By output. The median comes first, since the others are measured from it."""
        small = {"num_leaves": max(2, self.settings.leaves // 3), "learning_rate": 0.12}
        return {
            "median": {"objective": "l1"},
            **({"mean": {"objective": "l2", **small}} if rows.by_mean.any() else {}),
            "low": {"objective": "quantile", "alpha": LEVELS[LOW], **small},
            "high": {"objective": "quantile", "alpha": LEVELS[HIGH], **small},
        }

    def _rows(self, source: ExampleSource, count: int, degraded: float) -> _Rows:
        source, random = source.without_past_only(), np.random.default_rng(self.context.seed)
        layout = source.cutter.layout
        targets, steps = min(MOST_TARGETS, len(layout.targets)), min(STEPS, layout.horizon)
        # No more passes than it takes to see each step of each target about once.
        passes = -(-layout.horizon // steps) * -(-len(layout.targets) // targets)
        windows = min(count // (targets * steps), passes * len(source.origins))
        drawn = np.resize(random.permutation(source.origins), max(windows, 1))
        found = []
        for origins in np.array_split(drawn, -(-len(drawn) * targets // BATCH_TOKENS)):
            cut = source.cutter.cut(
                origins, None, source.draw_subset(len(origins), targets, random)
            )
            degrade(layout, cut, degraded, random)
            examples, chosen = (
                source.examples(origins, cut),
                random.permutation(layout.horizon)[:steps],
            )
            base, features = tree_features(layout, examples.prepared, chosen)
            unit = np.where(examples.unit > 0, examples.unit, np.nan)
            errors = examples.truth[..., chosen] / unit - base
            kept = np.isfinite(errors)
            weights, by_mean = (
                np.broadcast_to(a, kept.shape)[kept] for a in (unit, examples.by_mean)
            )
            found.append((features[kept], errors[kept], weights, by_mean))
        rows = _Rows(*map(np.concatenate, zip(*found, strict=True)))
        if not len(rows.errors):  # every window is flat, so there is nothing to correct
            return _Rows(
                np.zeros((1, features.shape[-1])), np.zeros(1), np.zeros(1), np.ones(1, bool)
            )
        return rows._replace(
            weights=np.minimum(rows.weights / np.median(rows.weights), MOST_WEIGHT)
        )


FITTER = TreesFitter


def _stop_at(deadline: float) -> Any:
    def check(state: Any) -> None:
        if time.monotonic() > deadline:
            raise lightgbm.EarlyStopException(state.iteration, state.evaluation_result_list or [])

    return check


def _reach(boosters: dict[str, Any], held_out: _Rows) -> tuple[float, ...]:
    """(LEVELS,): how far out each quantile lay on the validation rows, beside the 80% ends."""
    normal = NORMAL_SCORES / NORMAL_SCORES[HIGH]
    median, low, high = (boosters[n].predict(held_out.features) for n in ("median", "low", "high"))
    ratios = (held_out.errors - median)[:, None] / sides_of(low, high)  # (row, level)
    seen = np.array([np.quantile(*pair) for pair in zip(ratios.T, LEVELS, strict=True)])
    if len(ratios) < FEWEST_FOR_REACH:
        return tuple(normal.round(4))
    return tuple((SIDES * np.clip(SIDES * seen, np.abs(normal) / 4, 3 * np.abs(normal))).round(4))
