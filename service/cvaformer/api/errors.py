"""Why a request fails. Each class has one status and one code."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from cvaformer.data.errors import InputError, NotFoundError, TooLargeTableError
from cvaformer.model.checkpoints.checkpoint import CheckpointError


class ServiceError(Exception):
    """The service itself failed."""

    status = 500
    code = "internal"
    headers: Mapping[str, str] = MappingProxyType({})

    def content(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": str(self)}}


class UnauthorizedError(ServiceError):
    """The API key is wrong or missing."""

    status, code = 401, "unauthorized"
    headers = MappingProxyType({"WWW-Authenticate": "Bearer"})


class UnknownError(ServiceError):
    """There is no such model, version or route."""

    status, code = 404, "not_found"


class WrongMethodError(ServiceError):
    """The route takes another method."""

    status, code = 405, "wrong_method"

    def __init__(self, allowed: str) -> None:
        super().__init__(f"This route takes {allowed}.")
        self.headers = {"Allow": allowed}


class SlowUploadError(ServiceError):
    """The body did not arrive in time."""

    status, code = 408, "slow_upload"


class TooLargeError(ServiceError):
    """The request, or the answer that it asks for, is over a limit."""

    status, code = 413, "too_large"


class InvalidError(ServiceError):
    """The input is malformed or cannot be forecast."""

    status, code = 422, "invalid_input"


class RefusedCheckpointError(InvalidError):
    code = "checkpoint_refused"


class OverloadedError(ServiceError):
    """The queue is full. Try again after Retry-After seconds."""

    status, code = 429, "overloaded"
    headers = MappingProxyType({"Retry-After": "1"})

    def __init__(self) -> None:
        super().__init__("The service is full. Try again in a second, or add replicas.")


class HungUpError(ServiceError):
    """Nobody reads this answer. The status is for the log and the metrics, as in nginx."""

    status, code = 499, "hung_up"


class NotReadyError(ServiceError):
    """No model is loaded, or the engine has stopped."""

    status, code = 503, "not_ready"
    headers = MappingProxyType({"Retry-After": "1"})


class DeadlineError(ServiceError):
    """The request waited longer than the service's time-out."""

    status, code = 504, "timeout"


class NotFiniteError(ServiceError):
    """The engine gave NaN or infinity for input that had passed every check."""


# What any route that takes a body may answer, once past the key and the method.
BODY_ERRORS: tuple[type[ServiceError], ...] = (
    *(kind for kind in ServiceError.__subclasses__() if kind.status not in (401, 405, 499)),
    ServiceError,
)


def as_service_error(error: Exception) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, NotFoundError):
        return UnknownError(str(error))
    if isinstance(error, TooLargeTableError):
        return TooLargeError(str(error))
    if isinstance(error, CheckpointError):
        return RefusedCheckpointError(str(error))
    if isinstance(error, InputError):
        return InvalidError(str(error))
    return ServiceError("The service failed on this request. Its log has the cause.")
