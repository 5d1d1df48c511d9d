"""The routes. Bodies are parsed by `parsing`, which is faster than FastAPI and echoes nothing."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from cvaformer.api import schemas
from cvaformer.api.errors import InvalidError, NotReadyError, UnknownError
from cvaformer.service.forecasting import Forecasting
from cvaformer.service.http.intake import Endpoint
from cvaformer.service.http.openapi import FORECAST_FAILURES, body_of, failures
from cvaformer.service.http.responses import JsonResponse
from cvaformer.service.registry.catalog import Catalog
from cvaformer.service.state import Service

VersionQuery = Annotated[
    int | None, Query(ge=1, lt=schemas.VERSION_LIMIT, description="Default: the one being served.")
]


def add_routes(app: FastAPI, service: Service) -> dict[str, Endpoint]:
    """Returns the forecast routes' functions, which `Intake` calls without FastAPI's layers."""
    endpoints = _add_forecast_routes(app, service.forecasting)
    _add_model_routes(app, service.catalog)
    _add_operator_routes(app, service)
    return endpoints


def _add_forecast_routes(app: FastAPI, forecasting: Forecasting) -> dict[str, Endpoint]:
    async def forecast(request: Request) -> Response:
        """Forecast what follows a history. GET /models has an example request for each model."""
        state = request.state
        answer = await forecasting.one(state.body, state.memory)
        state.log.update(model=answer["model"], version=answer["version"])
        return JsonResponse(answer)

    async def forecast_batch(request: Request) -> Response:
        """Many forecasts in one call. Each result is a forecast or an error."""
        state = request.state
        answer = await forecasting.batch(state.body, state.memory)
        state.log.update(items=len(answer["results"]))
        return JsonResponse(answer)

    endpoints: dict[str, Endpoint] = {}
    for path, function, body, result in (
        ("/forecast", forecast, schemas.ForecastRequest, schemas.Forecast),
        ("/forecast/batch", forecast_batch, schemas.BatchRequest, schemas.BatchResults),
    ):
        app.router.add_api_route(
            path,
            function,
            methods=["POST"],
            response_model=result,
            responses=FORECAST_FAILURES,
            openapi_extra=body_of(body),
        )
        endpoints[path] = function
    return endpoints


def _add_model_routes(app: FastAPI, catalog: Catalog) -> None:
    @app.get("/models", response_model=schemas.ModelList)
    async def list_models() -> Response:
        """Every model's versions, and the details of the one being served."""
        models = [entry.describe() for entry in catalog.entries.values()]
        return JsonResponse({"default": catalog.default, "models": models})

    @app.get(
        "/models/{name}",
        response_model=schemas.ModelDetails | schemas.ModelVersions,
        responses=failures(UnknownError, InvalidError, NotReadyError),
    )
    async def describe_model(name: str, version: VersionQuery = None) -> Response:
        """One model's versions, and the details of one of them."""
        entry = catalog.entry(name)
        model = None if version is None else await catalog.model(entry, version)
        return JsonResponse(entry.describe(model))


def _add_operator_routes(app: FastAPI, service: Service) -> None:
    @app.get("/health", responses=failures(NotReadyError))
    async def health() -> schemas.Status:
        """The inference threads are alive, and the engine is not failing on everything."""
        service.check_health()
        return schemas.Status()

    @app.get("/ready", responses=failures(NotReadyError))
    async def ready() -> schemas.Status:
        """A model is loaded and the service is not stopping, however long the queue."""
        service.check_ready()
        return schemas.Status()

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Prometheus metrics."""
        text = generate_latest(service.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
