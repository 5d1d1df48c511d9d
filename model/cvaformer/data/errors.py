"""Mistakes that the caller can mend."""

import errno
import socket

_PASSING = (errno.EIO, errno.ESTALE, errno.ENETUNREACH, errno.EHOSTUNREACH, socket.EAI_AGAIN)


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class NotFoundError(InputError):
    """A model or version that does not exist."""


class TooLargeTableError(InputError):
    """A table that is over one of the stated limits."""


def raise_if_passing(error: BaseException, message: str | None = None) -> None:
    """A disk, a network or a server that failed may mend itself, so that is not bad input."""
    cause: BaseException | None = error
    while cause is not None:
        status = getattr(getattr(cause, "response", None), "status_code", 0)
        dropped = isinstance(cause, TimeoutError | ConnectionError)
        if dropped or status >= 500 or status == 429 or getattr(cause, "errno", 0) in _PASSING:
            message = message or f"{getattr(cause, 'strerror', None) or cause}. Try again"
            raise OSError(errno.EIO, message, getattr(cause, "filename", None)) from error
        cause = cause.__cause__ or cause.__context__
