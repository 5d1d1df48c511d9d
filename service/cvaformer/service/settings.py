"""How the service runs. Each setting is also a CVAFORMER_* variable."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from cvaformer.data.errors import InputError
from cvaformer.model.engines.engine import Device, EngineName, Precision, usable_cores

MEGABYTE = 2**20


class ServeSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CVAFORMER_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    models: Path = Path("models")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    device: Device = "auto"
    engine: EngineName = "auto"
    precision: Precision = "exact"
    threads: int = Field(default_factory=usable_cores, ge=1)
    default_model: str | None = None
    api_key: SecretStr | None = None  # has no flag: every user of a machine can read those
    timeout: float = Field(30, gt=0)
    stall_timeout: float = Field(60, gt=0)
    drain_seconds: int = Field(1, ge=0)
    poll_seconds: float = Field(1, gt=0)
    queue_tokens: int = Field(8192, ge=2)
    in_flight_megabytes: int = Field(256, ge=1)
    pinned_megabytes: int = Field(512, ge=0)
    live_megabytes: int = Field(64, ge=0)
    log_level: Literal["info", "warning", "error"] = "info"

    @classmethod
    def from_flags(cls, **flags: Any) -> Self:
        """A flag that is None leaves the choice to its variable, or else to the default."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise InputError(
                f"--{name.replace('_', '-')} (CVAFORMER_{name.upper()}): {first['msg']}."
            ) from None
