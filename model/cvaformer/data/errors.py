"""Mistakes that the caller can mend."""

import errno

_PASSING = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ECONNREFUSED, errno.ECONNRESET)


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class NotFoundError(InputError):
    """A model or version that does not exist."""


def raise_if_passing(error: BaseException) -> None:
    """A disk, a network or a server that failed may mend itself, so that is not bad input."""
    cause: BaseException | None = error
    while cause is not None:
        status = getattr(getattr(cause, "response", None), "status_code", 0)
        if status >= 500 or status == 429 or getattr(cause, "errno", None) in _PASSING:
            reason = getattr(cause, "strerror", None) or str(cause).partition("\n")[0]
            raise OSError(
                errno.EIO, f"{reason}. Try again", getattr(cause, "filename", None)
            ) from error
        cause = cause.__cause__ or cause.__context__
