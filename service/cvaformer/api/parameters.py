"""The query parameters of the routes that take a table. Each is the flag of the same name."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cvaformer.api.schemas import Version
from cvaformer.data.options import TableOptions
from cvaformer.data.text import names_in

Names = Annotated[
    tuple[str, ...] | None,
    BeforeValidator(names_in, json_schema_input_type=str),
    Field(description="With commas between them."),
]
Levels = Annotated[tuple[float, ...], BeforeValidator(names_in, json_schema_input_type=str)]
Steps = Annotated[int, Field(ge=1, lt=10**9)]
Extras = Annotated[
    tuple[Literal["history", "members", "branches"], ...],
    BeforeValidator(names_in, json_schema_input_type=str),
    Field(description="Any of members and branches, as columns; and history, in JSON."),
]


class TableParameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = Field(None, description="NAME or NAME:VERSION.", max_length=120)
    version: Version | None = None
    ids: Names = None
    targets: Names = None
    known: Names = None
    holidays: str | None = None
    include: Extras = ()
    time: str | None = None
    id: Names = None
    freq: str | None = None
    timezone: str | None = None
    missing: Names = None
    absent: Literal["zero", "missing"] | None = None
    until: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: Literal["names", "times"] | None = None
    aggregate: Names = None

    def arguments(self) -> dict[str, Any]:
        """As keywords of `Forecaster`."""
        given = self.model_dump(exclude={"model", "version", "include"})
        flags = {name: given.pop(name) for name in given.keys() & TableOptions.model_fields.keys()}
        return given | {"options": TableOptions(**flags)}


class ExplainParameters(TableParameters):
    horizon: Steps | None = None


class ForecastParameters(ExplainParameters):
    quantiles: Levels = ()
    total_by: Names = None
    total_over: Steps | None = None


class AnomalyParameters(TableParameters):
    level: float | None = None
    since: str | None = None
