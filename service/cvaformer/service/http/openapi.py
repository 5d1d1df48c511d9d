"""What FastAPI cannot see from the routes' signatures: the bodies, the errors and the key."""

from copy import deepcopy
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from cvaformer.api import errors
from cvaformer.api.schemas import BatchRequest, Failure
from cvaformer.service.http.api_key import OPEN_ROUTES
from cvaformer.service.state import Service

_REFERENCE = "#/components/schemas/{model}"


def _json_of(body: type[BaseModel]) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=body.__name__)}
    return {"content": {"application/json": {"schema": schema}}}


def body_of(body: type[BaseModel]) -> dict[str, Any]:
    return {"requestBody": {"required": True, **_json_of(body)}}


def failures(*kinds: type[errors.ServiceError]) -> dict[int | str, dict[str, Any]]:
    return {
        str(kind.status): {
            "description": kind.__doc__,
            "headers": {name: {"schema": {"type": "string"}} for name in kind.headers},
            **_json_of(Failure),
        }
        for kind in kinds
    }


FORECAST_FAILURES = failures(
    errors.UnknownError,
    errors.SlowUploadError,
    errors.TooLargeError,
    errors.InvalidError,
    errors.OverloadedError,
    errors.ServiceError,
    errors.NotReadyError,
    errors.DeadlineError,
)


def complete_schema(app: FastAPI, service: Service) -> dict[str, Any]:
    schema = deepcopy(FastAPI.openapi(app))
    components = schema["components"]
    batch = BatchRequest.model_json_schema(ref_template=_REFERENCE)
    components["schemas"] |= {**batch.pop("$defs"), BatchRequest.__name__: batch}
    if service.settings.api_key:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path in schema["paths"].keys() - OPEN_ROUTES:
            for operation in schema["paths"][path].values():
                operation["security"] = [{"key": []}]
                operation["responses"] |= failures(errors.UnauthorizedError)
    elif models := [entry.served for entry in service.catalog.entries.values() if entry.served]:
        # So that "Try it out" works. With a key, this open route must not name the variables.
        example = models[0].example
        for path, body in (("/forecast", example), ("/forecast/batch", {"requests": [example]})):
            content = schema["paths"][path]["post"]["requestBody"]["content"]
            content["application/json"]["example"] = body
    return schema
