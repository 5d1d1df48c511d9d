"""The endpoints, and the table that makes them routes."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from cvaformer.api import schemas
from cvaformer.api.errors import InvalidError, NotReadyError, ServiceError, UnknownError
from cvaformer.service.http.openapi import build_schema
from cvaformer.service.http.route import JsonResponse, Route, service_of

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


async def docs() -> Response:
    """The schema as a page."""
    return get_swagger_ui_html(openapi_url="/openapi.json", title="cvaformer")


async def openapi(request: Request) -> Response:
    """This schema."""
    return JsonResponse(build_schema(request.app, ROUTES, service_of(request)))


ROUTES = [
    Route("/forecast", forecast, schemas.Forecast, body=schemas.ForecastRequest),
    Route("/forecast/batch", forecast_batch, schemas.BatchResults, body=schemas.BatchRequest),
    Route("/models", list_models, schemas.ModelList),
    Route(
        "/models/{name}",
        describe_model,
        schemas.ModelDetails | schemas.ModelVersions,
        errors=(UnknownError, InvalidError, NotReadyError),
    ),
    Route("/health", health, schemas.Status, errors=(NotReadyError,), public=True, logged=False),
    Route("/ready", ready, schemas.Status, errors=(NotReadyError,), public=True, logged=False),
    Route("/metrics", metrics, ("text/plain",), logged=False),
    Route("/docs", docs, ("text/html",), public=True),
    Route("/openapi.json", openapi, public=True),
]
