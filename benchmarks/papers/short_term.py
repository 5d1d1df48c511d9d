"""The M4 and M3 protocols: many short series, each forecast once from its end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.papers import m4_scores
from benchmarks.papers.bench import Bench
from benchmarks.papers.files import COMPETITIONS, read_competition
from benchmarks.papers.runs import Model, Run
from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.table import Table
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.model.pipeline import Pipeline, Query
from cvaformer.training.config.split import SHORTEST_LOOKBACK
from cvaformer.training.samples.examples import ExampleSource


def measure(bench: Bench, run: Run) -> dict:
    model = run.model
    pasts, truth = read_competition(bench.data, run.target)
    learned = pasts if run.target == model.data else read_competition(bench.data, model.data)[0]
    ensemble, record = bench.fit(model, bench.recipe(model), *sources(learned, model))
    cutter = _cutter(pasts, model)
    pipeline, query = (
        Pipeline(replace(ensemble, layout=cutter.layout)),
        Query(model.horizon, review=False),
    )
    outcomes = pipeline.run_over(cutter, _source(cutter, 0).origins, query)
    parts = [outcome.prediction.forecast[:, 0] for _, outcome in outcomes]
    period = COMPETITIONS[run.target].period
    found = m4_scores.score(pasts=pasts, truth=truth, forecast=np.concatenate(parts), period=period)
    return {"scores": {str(model.horizon): found}, **record}


def sources(pasts: Sequence[Floats], model: Model) -> tuple[ExampleSource, ...]:
    """Windows to train on, to validate on and to refit on.

    The last horizon of each history validates. The papers stop early on the test instead.
    """
    usable = [past for past in pasts if len(past) >= model.horizon + SHORTEST_LOOKBACK]
    # With those values cut off, a training window that runs into them has a gap there.
    training = _cutter([past[: -model.horizon] for past in usable], model)
    whole = _cutter(usable, model)
    cuts = np.arange(int(COMPETITIONS[model.data].reach * model.horizon), 0, -1)
    return _source(training, cuts), _source(whole, model.horizon), _source(whole, cuts)


def _source(cutter: WindowCutter, before_end: int | Ints) -> ExampleSource:
    """The windows that have this many values after them."""
    starts, ends = cutter.table.bounds[:-1, None], cutter.table.bounds[1:, None]
    origins = ends - 1 - before_end
    long_enough = origins + 1 - starts >= cutter.layout.min_history
    return ExampleSource(cutter, origins[long_enough], error_scales(cutter, ends[:, 0]))


def _cutter(series: Sequence[Floats], model: Model) -> WindowCutter:
    table = Table(
        variables=("y",),
        values=np.concatenate(series)[:, None],
        times=pd.Index(np.concatenate([np.arange(len(values)) for values in series])),
        bounds=np.cumsum([0, *map(len, series)]),
        ids=tuple(map(str, range(len(series)))),
        frequency=Frequency("step"),
    )
    # The protocol fixes all that the product would otherwise read off the table.
    layout = Layout(
        variables=table.variables,
        targets=table.variables,
        known=(),
        lookback=model.lookback,
        horizon=model.horizon,
        min_history=SHORTEST_LOOKBACK,
        frequency=table.frequency.alias,
        timezone=None,
        seasons=(),
        calendar=(False, False, False),
        many_series=True,
        scaling={"y": (0.0, 1.0)},
        bounds={},
        seen_bounds={},
        screening=None,
        detrend=False,
        mean_targets=(),
    )
    return WindowCutter(table, layout)
