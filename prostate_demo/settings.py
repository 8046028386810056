"""The base of everything that is stored as JSON beside weights."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable values, checked when they are read."""

    model_config = ConfigDict(frozen=True, extra="forbid")
