"""The endpoints, and the table that makes them routes."""

from typing import Annotated

from fastapi import Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from cvaformer.api import schemas
from cvaformer.api.errors import InvalidError, NotReadyError, ServiceError, UnknownError
from cvaformer.data.writing import as_file
from cvaformer.service.http.job_routes import JOB_ROUTES
from cvaformer.service.http.openapi import build_schema
from cvaformer.service.http.page_routes import PAGE_ROUTES
from cvaformer.service.http.route import JsonResponse, Route, service_of
from cvaformer.service.registry.example import example_table

_MODEL_ERRORS = (UnknownError, InvalidError, NotReadyError)
VersionQuery = Annotated[schemas.Version | None, Query(description="Default: the one served.")]


async def forecast(request: Request) -> Response:
    """Forecast what follows a history. GET /models has an example request for each model."""
    answer = await service_of(request).forecasting.one(request.state.body, request.state.memory)
    request.state.log.update(model=answer["model"], version=answer["version"])
    return JsonResponse(answer)


async def forecast_batch(request: Request) -> Response:
    """Many forecasts in one call. Each result is a forecast or an error."""
    service = service_of(request)
    answer = await service.forecasting.batch(request.state.body, request.state.memory)
    request.state.log.update(items=len(answer["results"]))
    if any(
        each["error"]["code"] == ServiceError.code for each in answer["results"] if "error" in each
    ):
        service.metrics.batches_failed.inc()  # its status is 200, which the error alert would miss
    return JsonResponse(answer)


async def list_models(request: Request) -> Response:
    """Every model's versions, and the details of the one being served."""
    catalog = service_of(request).catalog
    models = [entry.describe() for entry in catalog.entries.values()]
    return JsonResponse({"default": catalog.default, "models": models})


async def describe_model(request: Request, name: str, version: VersionQuery = None) -> Response:
    """One model's versions, and the details of one of them."""
    catalog = service_of(request).catalog
    entry = catalog.entry(name)
    model = None if version is None else await catalog.model(entry, version)
    return JsonResponse(entry.describe(model))


async def example(request: Request, name: str) -> Response:
    """The model's example as a table, for the routes that take one. Its values are made up."""
    catalog = service_of(request).catalog
    model = await catalog.model(catalog.entry(name), None)
    return Response(
        as_file(example_table(model.example, model.layout), ".csv"), media_type="text/csv"
    )


async def health(request: Request) -> schemas.Status:
    """The inference threads are alive, and the engine is not failing on everything."""
    service_of(request).check_health()
    return schemas.Status()


async def ready(request: Request) -> schemas.Status:
    """A model is loaded and the service is not stopping, however long the queue."""
    service_of(request).check_ready()
    return schemas.Status()


async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    text = generate_latest(service_of(request).metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def openapi(request: Request) -> Response:
    """This schema."""
    return JsonResponse(build_schema(request.app, ROUTES, service_of(request)))


ROUTES = [
    Route("/forecast", forecast, schemas.Forecast, body=schemas.ForecastRequest, direct=True),
    Route("/forecast/batch", forecast_batch, schemas.BatchResults, body=schemas.BatchRequest),
    *JOB_ROUTES,
    Route("/models", list_models, schemas.ModelList),
    Route(
        "/models/{name}",
        describe_model,
        schemas.ModelDetails | schemas.ModelVersions,
        errors=_MODEL_ERRORS,
    ),
    Route("/models/{name}/example", example, ("text/csv",), errors=_MODEL_ERRORS),
    Route("/health", health, schemas.Status, errors=(NotReadyError,), public=True, logged=False),
    Route("/ready", ready, schemas.Status, errors=(NotReadyError,), public=True, logged=False),
    Route("/metrics", metrics, ("text/plain",), logged=False),
    *PAGE_ROUTES,
    Route("/openapi.json", openapi, public=True),
]
