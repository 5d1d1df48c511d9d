"""The ASGI application."""

from functools import partial
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from cvaformer.api.errors import UnknownError, WrongMethodError
from cvaformer.service.forecasts.parsing import explain
from cvaformer.service.http.api_key import RequireKey
from cvaformer.service.http.intake import Intake
from cvaformer.service.http.openapi import complete_schema
from cvaformer.service.http.reporting import Reporting
from cvaformer.service.http.routes import add_routes
from cvaformer.service.state import Service


def create_app(service: Service) -> ASGIApp:
    app = FastAPI(
        title="cvaformer",
        summary="Forecasts from models trained on your own tables.",
        version=version("cvaformer"),
        lifespan=lambda _: service.running(),
        # Its spans and logs would carry the input of requests that fail.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_route, RequestValidationError: _bad_query},
    )
    endpoints = add_routes(app, service)
    app.openapi = partial(complete_schema, app, service)  # type: ignore[method-assign]
    # The last layer added is the first that a request meets.
    app.add_middleware(Intake, service, endpoints)
    if key := service.settings.api_key:
        app.add_middleware(RequireKey, key.get_secret_value())
    app.add_middleware(Reporting, service.metrics)
    return app


async def _no_route(request: Request, error: HTTPException) -> NoReturn:
    if error.status_code == WrongMethodError.status and error.headers:
        raise WrongMethodError(error.headers["Allow"])
    raise UnknownError("There is no such route. See /docs, or POST to /forecast.")


async def _bad_query(request: Request, error: RequestValidationError) -> NoReturn:
    problem = error.errors()[0]
    problem["loc"] = problem["loc"][1:]  # it starts with "query"
    raise explain(problem)
