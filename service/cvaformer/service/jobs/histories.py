"""Explanations and anomalies for the body of a forecast request."""

from typing import Any

import numpy as np
import pandas as pd

from cvaformer.api import limits
from cvaformer.api.errors import TooLargeError
from cvaformer.api.schemas import AnomalyRequest, ForecastRequest
from cvaformer.data.errors import InputError
from cvaformer.data.table import Table
from cvaformer.model.anomalies.search import find_anomalies
from cvaformer.model.arguments import AnomalyArguments, Asked
from cvaformer.model.explain import BASE, Explainer
from cvaformer.service.forecasts.any_table import rows_spanned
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


def search_history(job: Job, served: ServedModel, request: AnomalyRequest) -> dict[str, Any]:
    request = request.model_copy(update={"horizon": None if served.manifest.trained else 1})
    model, options = served.for_request(request, some_targets=True), served.manifest.table_options
    layout = model.layout
    rows = rows_spanned(request, layout.grid, request.timezone or layout.timezone)
    if rows * len(layout.variables) > limits.MAX_VALUES:
        raise TooLargeError(f"history spans over {limits.MAX_VALUES:,} values. Send fewer rows.")
    whole = layout.changed(lookback=rows, recent_rows=None)
    past = request.model_copy(update={"future": None, "future_timestamps": None})
    window, anchor, warnings = WindowBuilder(whole, options).build(past, 1, model.labels(request))
    times = anchor.times(np.arange(1 - rows, 1)) if anchor else pd.Index(np.arange(rows))
    attributes = {name: (str((request.static or {}).get(name, "")),) for name in layout.static}
    table = Table(
        layout.columns,
        window.past[0].T,
        times,
        np.array([0, rows]),
        None,
        layout.grid,
        attributes=attributes,
    )
    forecaster = job.queued(model.forecaster)
    asked = Asked.of(AnomalyArguments, {"level": request.level, "since": request.since})
    pipeline = forecaster.pipeline if served.manifest.trained else None
    found = find_anomalies(table, layout, pipeline, asked, job.check)
    frame = found.frame[found.frame["variable"].isin(forecaster.chosen_targets(request.targets))]
    frame.attrs = {}  # so that times are written in full, as in any answer
    warnings += [text for _, text in found.warnings]
    return {**_about(model, request, warnings), "anomalies": records(frame)}


def _about(model: ServedModel, request: ForecastRequest, warnings: list[str]) -> dict[str, Any]:
    return {"model": model.name, "version": model.version, "id": request.id, "warnings": warnings}
