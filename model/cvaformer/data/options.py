"""What a user may say about how a table is read."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict

from cvaformer.data.record import Record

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
