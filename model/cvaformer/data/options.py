"""What a user may say about how a table is read."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from cvaformer.data.record import Record


def _as_entries(given: Any) -> Any:
    if isinstance(given, Mapping):
        return tuple(f"{name}={rule}" for name, rule in given.items())
    return given.split(",") if isinstance(given, str) else given


OneOrMore = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda given: (given,) if isinstance(given, str | int | float) else given),
]


class TableOptions(Record):
    """One field per table flag. None leaves the choice to the reader."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    time: str | None = None
    id: OneOrMore | None = None
    freq: str | None = None
    timezone: str | None = None
    missing: OneOrMore | None = None
    absent: Literal["zero", "missing"] | None = None
    until: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: Literal["names", "times"] | None = None
    aggregate: Annotated[tuple[str, ...], BeforeValidator(_as_entries)] | None = None
    # These have no flags. A checkpoint remembers them, so that later tables give the same numbers.
    units: dict[str, str] = Field(default_factory=dict)  # by variable
    labels: dict[str, dict[str, float]] = Field(default_factory=dict)  # by variable of text
