"""What FastAPI cannot see from the endpoints' signatures: the bodies, the errors and the key."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from cvaformer.api.errors import BODY_ERRORS, UnauthorizedError
from cvaformer.api.schemas import AnomalyRequest, BatchRequest, Failure, ForecastRequest
from cvaformer.service.http.route import Route
from cvaformer.service.state import Service

_REFERENCE = "#/components/schemas/{model}"


def build_schema(app: FastAPI, routes: Sequence[Route], service: Service) -> dict[str, Any]:
    schema, keyed = deepcopy(app.openapi()), bool(service.settings.api_key)
    models = [route.body for route in routes if isinstance(route.body, type)]
    _, found = models_json_schema([(m, "validation") for m in models], ref_template=_REFERENCE)
    schema["components"]["schemas"] |= found["$defs"]
    examples: dict[Any, Any] = {}
    if keyed:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    elif served := service.catalog.served:
        # So that "Try it out" works. With a key, this public route must not name the variables.
        example = served[0].example
        examples = dict.fromkeys([ForecastRequest, AnomalyRequest], example)
        examples[BatchRequest] = {"requests": [example]}
    for route in routes:
        operation, errors = schema["paths"][route.path][route.method.lower()], route.errors
        if route.body:
            operation["requestBody"] = {"required": True, "content": _content(route.body, examples)}
            errors += BODY_ERRORS
        if route.query:
            own = route.query.model_json_schema()["properties"].items()
            operation["parameters"] = [_parameter(name, about) for name, about in own]
        if isinstance(route.answer, tuple):
            operation["responses"]["200"]["content"] = _content(route.answer, examples)
        if keyed and not route.public:
            operation["security"] = [{"key": []}]
            errors += (UnauthorizedError,)
        for error in errors:
            operation["responses"][str(error.status)] = {
                "description": error.__doc__,
                "headers": {name: {"schema": {"type": "string"}} for name in error.headers},
                "content": _content(Failure, examples),
            }
    return schema


def _parameter(name: str, about: dict[str, Any]) -> dict[str, Any]:
    kind = {k: v for k, v in about.get("anyOf", [about])[0].items() if k != "default"}
    return {
        "name": name,
        "in": "query",
        "description": about.get("description", ""),
        "schema": kind,
    }


def _content(kind: type[BaseModel] | tuple[str, ...], examples: dict[Any, Any]) -> dict[str, Any]:
    if isinstance(kind, tuple):
        return {
            each: {"schema": {"type": "object" if "json" in each else "string"}} for each in kind
        }
    example = {"example": examples[kind]} if kind in examples else {}
    schema = {"$ref": _REFERENCE.format(model=kind.__name__)}
    return {"application/json": {"schema": schema, **example}}
