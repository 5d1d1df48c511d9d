"""Mistakes that the caller can mend."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class NotFoundError(InputError):
    """A model or version that does not exist."""
