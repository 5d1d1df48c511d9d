"""The endpoints that take a table, explain a forecast or find anomalies."""

from collections.abc import Callable
from typing import Any

from fastapi import Request, Response
from pydantic import ValidationError

from cvaformer.api import parameters, schemas
from cvaformer.data.errors import InputError
from cvaformer.data.wording import quoted
from cvaformer.model import untrained
from cvaformer.model.checkpoints.store import parse_reference
from cvaformer.model.forecaster import Forecaster
from cvaformer.service.forecasts.parsing import check_request, explain, read_json
from cvaformer.service.http.route import JsonResponse, Route, service_of
from cvaformer.service.jobs.histories import explain_history, search_history
from cvaformer.service.jobs.tables import MEDIA_TYPES, Method, answer_table, media_type_for
from cvaformer.service.jobs.workers import Job
from cvaformer.service.registry.served import ServedModel

FILE_TYPES = ("text/csv", "application/octet-stream")


async def forecast_table(request: Request) -> Response:
    """Forecast each series of a file, as `cvaformer forecast` does. Accept picks the format."""
    return await _table(request, parameters.ForecastParameters, Forecaster.forecasts)


async def explain_table(request: Request) -> Response:
    """Explain the forecast of each series of a file, as `cvaformer explain` does."""
    return await _table(request, parameters.ExplainParameters, Forecaster.explanations)


async def anomalies_table(request: Request) -> Response:
    """Find the anomalies in a file, as `cvaformer anomalies` does."""
    return await _table(request, parameters.AnomalyParameters, Forecaster.anomaly_search)


async def explain_forecast(request: Request) -> Response:
    """What each variable and holiday adds to a forecast, against its usual values."""
    return await _history(request, schemas.ForecastRequest, explain_history)


async def anomalies(request: Request) -> Response:
    """The values of a history that are far from the forecast made before them."""
    return await _history(request, schemas.AnomalyRequest, search_history)


async def _history(request: Request, kind: Any, answer: Callable[..., Any]) -> Response:
    body, searching = request.state.body, answer is search_history

    def respond(job: Job) -> Response:
        """Parsed, a body takes many times its size, so that waits for the job's turn."""
        asked = check_request(read_json(body), kind)
        served = job.on_loop(_model, request, asked.model, asked.version, searching)
        return JsonResponse(answer(job, served, asked))

    response = await service_of(request).workers.run(respond)
    request.state.memory.add(len(response.body), answered=True)
    return response


async def _model(
    request: Request, name: str | None, version: int | None, searching: bool
) -> ServedModel | None:
    catalog = service_of(request).catalog
    if searching and name == untrained.NAME and name not in catalog.entries:
        return None  # with no training, anomalies need no network
    served = await catalog.model(catalog.entry(name), version)
    request.state.log.update(model=served.name, version=served.version)
    return served


async def _table(
    request: Request, kind: type[parameters.TableParameters], method: Method
) -> Response:
    service, given, body = service_of(request), _parameters(request, kind), request.state.body
    name, version = parse_reference(given.model) if given.model else (None, None)
    searching = method is Forecaster.anomaly_search
    served = await _model(request, name, given.version or version, searching)
    forecaster = served.forecaster if served else None
    media_type = media_type_for(request.headers.get("accept", "").lower())
    try:
        content, media_type, headers = await service.workers.run(
            lambda job: answer_table(job, method, forecaster, body, given, media_type)
        )
    except InputError as error:
        if name or not forecaster or not forecaster.checkpoint.manifest.trained:
            raise
        whose = f"No model was named, so this went to {quoted(forecaster.checkpoint.name)}."
        raise type(error)(f"{error} {whose}") from None
    request.state.memory.add(len(content), answered=True)
    return Response(content, headers=headers, media_type=media_type)


def _parameters(request: Request, kind: type[parameters.TableParameters]) -> Any:
    query = request.query_params
    if unknown := {name.replace("-", "_") for name in query} - kind.model_fields.keys():
        raise InputError(
            f"Unknown parameter {quoted(min(unknown))}. Parameters: {', '.join(kind.model_fields)}."
        )
    given = {name.replace("-", "_"): ",".join(query.getlist(name)) for name in query}
    if broken := [name for name, text in given.items() if "\0" in text]:
        raise InputError(f"{broken[0]} has a NUL character, as no flag can. Take it out.")
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise explain(error.errors(include_input=False, include_url=False)[0]) from None


def _table_route(path: str, endpoint: Any, query: type[parameters.TableParameters]) -> Route:
    return Route(f"{path}/table", endpoint, MEDIA_TYPES, FILE_TYPES, query=query, slow=True)


JOB_ROUTES = [
    _table_route("/forecast", forecast_table, parameters.ForecastParameters),
    Route("/explain", explain_forecast, schemas.Explanation, schemas.ForecastRequest, slow=True),
    _table_route("/explain", explain_table, parameters.ExplainParameters),
    Route("/anomalies", anomalies, schemas.Anomalies, schemas.AnomalyRequest, slow=True),
    _table_route("/anomalies", anomalies_table, parameters.AnomalyParameters),
]
