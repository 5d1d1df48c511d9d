"""The pipeline's results for every series of a table, as frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.forecasts import TableForecasts, gather_forecasts
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.model.explain import Explainer
from cvaformer.model.pipeline import Pipeline, Query


def forecast_series(
    pipeline: Pipeline,
    table: Table,
    horizon: int,
    levels: tuple[float, ...],
    include: Sequence[str],
) -> TableForecasts:
    """`include` may name "members" and "branches", which get a column each."""
    layout, members = pipeline.layout, pipeline.ensemble.members if "members" in include else ()
    query = Query(horizon, levels, frozenset({*members, *include}))
    origins, cutter = latest_origins(table, layout.targets), WindowCutter(table, layout)
    order = [layout.position[name] for name in layout.targets]
    faults: dict[int, str] = {}
    notes = cutter.warnings()
    values: list[Floats] = []
    extra: dict[str, Floats] = {}
    answered: list[int] = []
    # Chronos-2 runs each length apart, so like lengths go in one batch.
    by_length = origins[np.argsort(cutter.rows_up_to(origins), kind="stable")]
    for done, outcome in pipeline.run_over(cutter, by_length, query):
        series = cutter.series_of(done).tolist()
        answered += done[outcome.answered].tolist()
        faults |= {series[row]: fault for row, fault in outcome.faults.items()}
        for row, told in outcome.warnings.items():
            notes[series[row]] += told
        if prediction := outcome.prediction:
            extra = {f"member {n}": each for n, each in prediction.members.items()}
            extra |= {f"branch {n}": each for n, each in prediction.branches.items()}
            curves = [query.curves(prediction), *(each[..., None] for each in extra.values())]
            values.append(np.concatenate(curves, axis=-1)[:, order])
    return gather_forecasts(
        table,
        origins=origins,
        targets=layout.targets,
        mean_targets=layout.mean_targets,
        levels=levels,
        values=np.concatenate(values or [np.empty(0)])[np.argsort(answered)],
        notes=notes,
        faults=faults,
        extra=[*extra],
    )


def explain_series(explainer: Explainer, table: Table) -> TableForecasts:
    """Its frame is `[id,] timestamp, variable, source, contribution`."""
    layout = explainer.layout
    origins, cutter = latest_origins(table, layout.targets), WindowCutter(table, layout)
    faults: dict[int, str] = {}
    notes, values = cutter.warnings(), []
    for first in range(0, len(origins), explainer.windows_at_once):
        batch = origins[first : first + explainer.windows_at_once]
        found = explainer.explain(cutter.cut(batch, layout.steps_for(explainer.horizon)))
        faults |= {first + row: fault for row, fault in found.faults.items()}
        for row, told in found.warnings.items():
            notes[first + row] += told
        values.append(found.contributions)
    sources = explainer.titles
    parts = np.concatenate(values)
    result = gather_forecasts(
        table,
        origins=origins,
        targets=explainer.targets,
        mean_targets=layout.mean_targets,
        levels=(),
        values=parts[..., :1],
        notes=notes,
        faults=faults,
    )
    rows, source = np.divmod(np.arange(parts.size), len(sources))
    frame = result.frame.drop(columns="forecast").take(rows)
    frame["source"], frame["contribution"] = pd.Index(sources).take(source), parts.ravel()
    own = pd.Index(["", *explainer.sources]).take(source) == frame["variable"]
    return replace(result, frame=frame[~own].reset_index(drop=True))
