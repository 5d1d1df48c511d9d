"""What a user may say about how a table is read."""

from typing import Literal

from cvaformer.data.record import Record


class TableOptions(Record):
    """One field per table flag. None leaves the choice to the reader."""

    time: str | None = None
    id: tuple[str, ...] | None = None
    freq: str | None = None
    timezone: str | None = None
    missing: tuple[str, ...] | None = None
    absent: Literal["zero", "missing"] | None = None
    until: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    decimal: str | None = None
