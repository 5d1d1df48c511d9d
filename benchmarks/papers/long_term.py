"""The long-term, few-shot and zero-shot protocols, on wide tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.papers.bench import Bench
from benchmarks.papers.branches import INSPECTED, inspect
from benchmarks.papers.files import TABLES, read_wide
from benchmarks.papers.runs import Model, Run
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.origins import origins_between
from cvaformer.model.pipeline import Pipeline, Query
from cvaformer.training.config.plan import plan_layout
from cvaformer.training.config.recipe import Recipe
from cvaformer.training.samples.examples import ExampleSource


def measure(bench: Bench, run: Run) -> dict:
    model = run.model
    cutter, recipe = plan(bench, model, model.data)
    training, validation = sources(cutter, recipe, model)
    ensemble, record = bench.fit(model, recipe, training, validation)
    if run.name in INSPECTED:
        record["branches"] = inspect(ensemble.members["cvaformer"].engine.network, validation)
    if run.target != model.data:
        cutter, _ = plan(bench, model, run.target)  # with the target's own scaling
    _, start, stop = TABLES[run.target].split(len(cutter.table.values))
    pipeline = Pipeline(replace(ensemble, layout=cutter.layout))
    scores = score(pipeline, cutter, start, stop, run.horizons or [model.horizon])
    return {"scores": scores, **record}


def sources(
    cutter: WindowCutter, recipe: Recipe, model: Model
) -> tuple[ExampleSource, ExampleSource]:
    """The training and the validation windows. Few-shot keeps the whole range's scaling."""
    layout = cutter.layout
    training_end, validation_end, _ = TABLES[model.data].split(len(cutter.table.values))
    kept = (training_end - layout.lookback) * model.percent // 100 + layout.lookback
    history = layout.lookback if recipe.whole_windows else layout.min_history

    def between(start: int, stop: int) -> ExampleSource:
        origins = origins_between(cutter, np.array([start]), np.array([stop]), history)
        return ExampleSource(cutter, origins, layout.scales[None])

    return between(0, kept), between(training_end, validation_end)


def score(
    pipeline: Pipeline, cutter: WindowCutter, start: int, stop: int, horizons: Sequence[int]
) -> dict[str, dict]:
    """Standardised errors of every window whose future lies in rows start:stop, by horizon.

    Each origin is rolled forward once, as far as the longest horizon that it has room for.
    """
    layout = pipeline.layout
    sums = {horizon: np.zeros(3) for horizon in horizons}  # windows, their MSE, their MAE
    first = start - 1
    for longest in sorted(horizons, reverse=True):
        every, query = np.arange(first, stop - longest), Query(longest, review=False)
        for origins, outcome in pipeline.run_over(cutter, every, query) if len(every) else ():
            forecast = outcome.prediction.forecast
            truth = cutter.values[:, origins[:, None] + 1 + np.arange(longest)].swapaxes(0, 1)
            errors = (forecast[..., :longest] - truth) / layout.scales[:, None]
            for horizon in (each for each in horizons if each <= longest):
                sizes = np.abs(errors[..., :horizon])
                sums[horizon] += len(origins) * np.array([1, np.mean(sizes**2), np.mean(sizes)])
        first = max(first, stop - longest)
    totals = {horizon: each.tolist() for horizon, each in sums.items()}
    return {
        str(horizon): {"mse": squared / windows, "mae": absolute / windows, "windows": int(windows)}
        for horizon, (windows, squared, absolute) in totals.items()
    }


def plan(bench: Bench, model: Model, name: str) -> tuple[WindowCutter, Recipe]:
    table, recipe = read_wide(bench.data, name), bench.recipe(model)
    layout = plan_layout(
        table,
        recipe,
        training_ends=np.array(TABLES[name].split(len(table.values))[:1]),
        horizon=model.horizon,
        lookback=model.lookback,
        targets=table.variables,
        # The papers have one loss for all variables, and no floor at zero.
        point="median" if recipe.point == "auto" else None,
    )
    return WindowCutter(table, layout.changed(seen_bounds={})), recipe
