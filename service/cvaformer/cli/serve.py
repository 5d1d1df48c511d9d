"""`cvaformer serve`"""

from dataclasses import MISSING, Field, fields
from inspect import Parameter, Signature
from typing import Any

from typer import Option

from cvaformer.service.settings import ServeSettings


def serve(**flags: Any) -> None:
    """Serve the promoted version of every model over HTTP.

    Each flag has a variable, such as CVAFORMER_PORT. Set CVAFORMER_API_KEY to require a key.
    """
    from cvaformer.service import server

    server.serve(ServeSettings.from_flags(**flags))


def _parameter(setting: Field[Any]) -> Parameter:
    default = None if setting.default is MISSING else setting.default
    variable, text = f"CVAFORMER_{setting.name.upper()}", setting.metadata["description"]
    option = Option(default, envvar=variable, show_envvar=False, help=text)
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=option, annotation=setting.type)


_FLAGS = [_parameter(setting) for setting in fields(ServeSettings) if setting.metadata]
serve.__signature__ = Signature(_FLAGS)  # type: ignore[attr-defined]
