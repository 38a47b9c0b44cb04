"""Typed settings: a misspelt name or a value out of range is an error before any work starts."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from hakg.support.errors import HakgError

Method = Literal["auto", "leave-one-out", "ratio", "temporal", "cold-items"]
BY_SHARE = ("ratio", "temporal", "cold-items")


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


@dataclass(frozen=True)
class Range:
    """In a `grid`: any value between two ends, or any whole number if both are `int`."""

    low: int | float
    high: int | float
    log: bool = False  # spread the trials evenly over the logarithm

    def __post_init__(self) -> None:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise HakgError(f"{self} needs low < high, and with log=True a low above 0.")


class SplitSettings(Settings):
    """How interactions are divided. Training depends on these."""

    method: Method = "auto"  # auto: the folder's own split, else leave-one-out
    ratio: float = Field(0.8, gt=0, lt=1)  # the share that trains and validates, for the methods in BY_SHARE
    cut: str | None = None  # for a temporal split, a date or a time in the data's own numbers, in place of the ratio
    new_users: bool = False  # also evaluate users who have no training data, in temporal and cold-item splits
    refit: bool = False  # after choosing on validation, train on training and validation together
    negatives: int = Field(100, ge=1, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)

    @field_validator("cut", mode="before")
    @classmethod
    def _as_text(cls, cut: Any) -> str | None:
        return None if cut is None else str(cut)  # TOML has dates and numbers of its own

    @property
    def by_share(self) -> bool:
        return self.method in BY_SHARE and not (self.method == "temporal" and self.cut)


class Scoring(Settings):
    """How a trained model is scored. Training does not depend on these."""

    part: Literal["test", "validation"] = "test"
    ranking: Literal["sampled", "full"] = "sampled"
    users: int | None = Field(None, ge=1)  # a seeded sample of this many users, the same for every model
    repeats: Literal["left-out", "misses"] = "left-out"  # a given split's test pairs that its training part also holds
