"""How the service runs. `cvaformer serve --help` is made from this, so it imports little."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from cvaformer.data.errors import InputError

MEGABYTE = 2**20


def _flag(default: Any, description: str, **bounds: float) -> Any:
    """A setting that has a flag and a CVAFORMER_* variable. A function gives a default late."""
    metadata = {"description": description, **bounds}  # pydantic reads the bounds from there
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def _cores() -> int:
    from cvaformer.model.engines.engine import usable_cores

    return usable_cores()


@dataclass(frozen=True)
class ServeSettings:
    models: Path = _flag(Path("models"), "The folder of checkpoints.")  # noqa: RUF009
    host: str = _flag("127.0.0.1", "The default is this machine only.")
    port: int = _flag(8000, "0 takes a free one.", ge=0, le=65535)
    device: Literal["auto", "cpu", "cuda"] = _flag("auto", "auto takes CUDA when it works.")
    engine: Literal["auto", "onnxruntime", "torch"] = _flag("auto", "auto prefers ONNX Runtime.")
    precision: Literal["auto", "exact", "fast"] = _flag(
        "auto", "auto is 8 bits, or bfloat16 on CUDA, where a check passed. fast warns elsewhere."
    )
    threads: int = _flag(_cores, "The engine's. Default: the cores, within the CPU quota.", ge=1)
    default_model: str | None = _flag(None, "For requests that name none. Default: the only one.")
    timeout: float = _flag(30, "Seconds before a request gets 504.", gt=0)
    table_timeout: float = _flag(300, "The same for tables, explanations and anomalies.", gt=0)
    stall_timeout: float = _flag(60, "Seconds that one batch may run before /health fails.", gt=0)
    drain_seconds: int = _flag(1, "How long to take requests after /ready drops.", ge=0)
    poll_seconds: float = _flag(1, "How often to look for a promoted version.", gt=0)
    queue_tokens: int = _flag(8192, "Work that may wait, for each model.", ge=2)
    in_flight_megabytes: int = _flag(256, "Room for the bodies and answers under way.", ge=1)
    pinned_megabytes: int = _flag(512, "Room for versions that are not promoted.", ge=0)
    live_megabytes: int = _flag(64, "Room for forecasts that await scoring; 0 is off.", ge=0)
    cors_origins: str = _flag("", "Sites whose pages may call, such as https://example.com.")
    log_level: Literal["info", "warning", "error"] = _flag("info", "info logs each request.")
    # It has no flag: every user of a machine can read those.
    api_key: str | None = field(default_factory=lambda: os.getenv("CVAFORMER_API_KEY"), repr=False)

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """Checked against their bounds. A flag that is None takes its default."""
        from pydantic import TypeAdapter, ValidationError, with_config

        adapter = TypeAdapter(with_config(allow_inf_nan=False)(cls))
        try:
            return adapter.validate_python({k: v for k, v in flags.items() if v is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise InputError(
                f"--{name.replace('_', '-')} (CVAFORMER_{name.upper()}): {first['msg']}."
            ) from None
