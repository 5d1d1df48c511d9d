"""The ASGI application."""

from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from cvaformer.api.errors import UnknownError, WrongMethodError
from cvaformer.data.text import names_in
from cvaformer.service.forecasts.parsing import explain
from cvaformer.service.http.middleware import Gateway
from cvaformer.service.http.routes import ROUTES
from cvaformer.service.state import Service


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="cvaformer",
        summary="Forecasts from models trained on your own tables.",
        version=version("cvaformer"),
        lifespan=lambda _: service.running(),
        # Its spans and logs would carry the input of requests that fail.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        openapi_url=None,  # the table has this route, and /docs
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_route, RequestValidationError: _bad_query},
    )
    app.state.service = service
    for route in ROUTES:
        model = None if isinstance(route.answer, tuple) else route.answer
        app.add_api_route(route.path, route.endpoint, methods=[route.method], response_model=model)
    app.add_middleware(Gateway, ROUTES, service)
    if origins := [each.rstrip("/") for each in names_in(service.settings.cors_origins) or ()]:
        told = ["Retry-After", "X-Request-ID", "X-Cvaformer-Warnings", "X-Cvaformer-Failures"]
        app.add_middleware(CORSMiddleware, origins, ["GET", "POST"], ["*"], expose_headers=told)
    return app


async def _no_route(request: Request, error: HTTPException) -> NoReturn:
    if error.status_code == WrongMethodError.status and error.headers:
        raise WrongMethodError(error.headers["Allow"])
    raise UnknownError("There is no such route. See /docs, or POST to /forecast.")


async def _bad_query(request: Request, error: RequestValidationError) -> NoReturn:
    problem = error.errors()[0]
    problem["loc"] = problem["loc"][1:]  # it starts with "query"
    raise explain(problem)
