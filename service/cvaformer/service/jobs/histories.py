"""Explanations and anomalies for the body of a forecast request."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.api import limits
from cvaformer.api.errors import TooLargeError
from cvaformer.api.schemas import AnomalyRequest, ForecastRequest
from cvaformer.data.any_table import untrained_layout
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.table import Table
from cvaformer.model.anomalies.search import anomalies_untrained
from cvaformer.model.arguments import Asked
from cvaformer.model.explain import BASE, Explainer
from cvaformer.service.forecasts.any_table import Shape, rows_spanned
from cvaformer.service.forecasts.text import Labels, labels_in
from cvaformer.service.forecasts.window import WindowBuilder
from cvaformer.service.jobs.tables import records
from cvaformer.service.jobs.workers import Job
from cvaformer.service.registry.served import ServedModel


def explain_history(job: Job, served: ServedModel, request: ForecastRequest) -> dict[str, Any]:
    if request.total_over is not None:
        raise InputError("Totals are not explained. Leave total_over out, and add up the steps.")
    model = served.for_request(request, some_targets=True)
    question, forecaster = model.question(request), job.queued(model.forecaster)
    horizon, targets = question.query.horizon, forecaster.chosen_targets(request.targets)
    explainer = Explainer(forecaster.pipeline, horizon, targets)
    if len(targets) * len(explainer.titles) * horizon > limits.MAX_VALUES:
        raise TooLargeError(
            f"The answer would have over {limits.MAX_VALUES:,} values. Ask for fewer targets "
            "or steps."
        )
    found = explainer.explain(question.window)
    if found.faults:
        raise InputError(found.faults[0])
    by_source = np.ascontiguousarray(found.contributions[0].mT)
    sources = [BASE, *explainer.sources]
    return {
        **_about(model, request, question.warnings + found.warnings.get(0, [])),
        "timestamps": question.anchor and question.anchor.next_times(horizon),
        "forecast": dict(zip(targets, found.forecast[0], strict=True)),
        "contributions": {
            target: {
                name: each
                for at, (name, each) in enumerate(zip(explainer.titles, parts, strict=True))
                if not at or sources[at] != target
            }
            for target, parts in zip(targets, by_source, strict=True)
        },
    }


def search_history(job: Job, served: ServedModel | None, request: AnomalyRequest) -> dict[str, Any]:
    arguments: Any = {"level": request.level, "since": request.since, "targets": request.targets}
    if served and served.manifest.trained:
        forecaster = job.queued(served.for_request(request, some_targets=True).forecaster)
        forecaster.chosen_targets(request.targets)  # so that a wrong one is refused at once
        options = served.manifest.table_options
        table, warnings = _as_table(request, served.layout, options, options.labels)
        found = forecaster.anomaly_search(table, **arguments)
    else:
        shape = Shape.of(request.model_copy(update={"horizon": 1}))
        layout = untrained_layout(
            shape.variables, shape.targets, shape.known, 1, 1, shape.frequency
        )
        past = request.model_copy(update=dict.fromkeys(["horizon", "future", "future_timestamps"]))
        table, warnings = _as_table(past, layout, TableOptions(), labels_in(request, layout))
        arguments |= {"known": shape.known, "holidays": shape.holidays}
        found = job.apart(anomalies_untrained, table, Asked.of(None, arguments))
    found.frame.attrs = {}  # so that times are written in full, as in any answer
    warnings += [text for _, text in found.warnings]
    return {**_about(served, request, warnings), "anomalies": records(found.frame)}


def _as_table(
    request: ForecastRequest, layout: Layout, options: TableOptions, labels: Labels
) -> tuple[Table, list[str]]:
    """The rows as the reader would give them: from the first value to the end of `future`."""
    rows = rows_spanned(request, layout.grid, request.timezone or layout.timezone)
    if rows * len(layout.variables) > limits.MAX_VALUES:
        raise TooLargeError(f"history spans over {limits.MAX_VALUES:,} values. Send fewer rows.")
    builder = WindowBuilder(layout.changed(lookback=rows, recent_rows=None), options)
    window, anchor, warnings = builder.build(request, request.horizon or layout.horizon, labels)
    later = np.full((len(layout.columns), window.future.shape[-1]), np.nan)
    later[layout.known_part] = window.future[0]
    values = np.hstack([window.past[0], later]).T
    first = int(np.isnan(values[:rows]).all(axis=1).argmin())
    places = np.arange(first, len(values) if request.future else rows)
    times = anchor.times(places + 1 - rows) if anchor else pd.Index(places)
    attributes = {name: (str(value),) for name, value in (request.static or {}).items()}
    bounds = np.array([0, len(places)])
    table = Table(layout.columns, values[places], times, bounds, None, layout.grid)
    return replace(table, attributes=attributes), warnings


def _about(
    model: ServedModel | None, request: ForecastRequest, warnings: list[str]
) -> dict[str, Any]:
    name, version = (model.name, model.version) if model else (None, None)
    return {"model": name, "version": version, "id": request.id, "warnings": warnings}
