"""Typed settings: a misspelt name or a value out of range is an error before any work starts."""

from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hakg.support.errors import HakgError


class Settings(BaseModel):
    """The base of every model's settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @classmethod
    def checked(cls, values: dict[str, Any], owner: str) -> Self:
        """Build the settings, or say in one sentence each what is wrong with `owner`'s values."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise HakgError(" ".join(cls._explain(problem, owner) for problem in error.errors())) from None

    @classmethod
    def _explain(cls, problem: Any, owner: str) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            where = f"setting {name}={problem['input']!r}" if name else "settings"
            return f"{owner}: {where}: {problem['msg']}."
        close = get_close_matches(name, cls.model_fields, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its settings: {', '.join(cls.model_fields) or 'none'}."
        return f"{owner} has no setting {name!r}. {hint}"


class SplitSettings(Settings):
    """How interactions are divided. Training depends on these."""

    method: Literal["auto", "leave-one-out", "ratio"] = "auto"  # auto: the folder's own split, else leave-one-out
    ratio: float = Field(0.8, gt=0, lt=1)
    negatives: int = Field(100, ge=1, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)


class Scoring(Settings):
    """How a trained model is scored. Training does not depend on these."""

    part: Literal["test", "validation"] = "test"
    ranking: Literal["sampled", "full"] = "sampled"
    users: int | None = Field(None, ge=1)  # a seeded sample of this many users, the same for every model
