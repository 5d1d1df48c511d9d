"""The base of everything that a checkpoint stores as JSON."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Frozen, and strict about names, so that a misspelt field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __eq__(self, other: object) -> bool:
        """Compare the fields alone: pydantic would also compare arrays that were cached."""
        return type(other) is type(self) and self.model_dump() == other.model_dump()
