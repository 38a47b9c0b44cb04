"""A profile: the datasets, models, protocol and settings of a study, as one TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from hakg.protocol.settings import Scoring, Settings, SplitSettings
from hakg.support.errors import HakgError

BUILT_IN = Path(__file__).parent / "profiles"
Values = dict[str, Any]


class Profile(Settings):
    name: str
    datasets: list[str] = Field(min_length=1)
    models: list[str] = []  # empty: every model that is found
    seeds: int = Field(1, ge=1, le=1000)
    claim_seeds: int = Field(3, ge=1, le=1000)  # at least, for a default setting that others are tested against
    user_share: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}  # dataset -> the share of its users to keep
    tuned_on: list[str] = []  # the datasets whose validation parts chose these settings
    min_rating: float | None = None
    core: int | None = Field(None, ge=1)
    split: SplitSettings = SplitSettings()
    scoring: Scoring = Scoring()
    shared: Values = {}  # for every model on the shared loop
    settings: dict[str, Values] = {}  # model -> settings
    on: dict[str, dict[str, Values]] = {}  # dataset -> model -> settings
    sweeps: Values = {}  # a smaller budget for sweeps, for models on the shared loop
    sweeps_of: dict[str, Values] = {}  # model -> the same for it alone; `sweeps` outranks it
    expected_epochs: dict[str, int] = {}  # model -> a guess that only `hakg plan` uses

    @field_validator("tuned_on", mode="before")
    @classmethod
    def _one_name_as_a_list(cls, names: Any) -> Any:
        if isinstance(names, str):
            return [names] if names else []
        return names


def load_profile(wanted: str) -> Profile:
    """By a built-in name or the path of a TOML file."""
    file = _file(wanted, Path())
    if file.parent != BUILT_IN and (BUILT_IN / f"{file.stem}.toml").exists():
        raise HakgError(f"{file}: rename it, or its results would be taken for those of the built-in {file.stem!r}.")
    if file.stem in ("runs", "cache", "locks", "imported"):
        raise HakgError(f"{file}: rename it. The results folder uses the name {file.stem!r} itself.")
    return Profile.checked(_read(file, ()) | {"name": file.stem}, f"The profile {wanted}")


def _file(wanted: str, folder: Path) -> Path:
    file = folder / Path(wanted).expanduser() if wanted.endswith(".toml") else BUILT_IN / f"{wanted}.toml"
    if not file.is_file():
        names = ", ".join(sorted(each.stem for each in BUILT_IN.glob("*.toml")))
        raise HakgError(f"There is no profile {wanted!r}. Give one of {names}, or the path of a .toml file.")
    return file


def read_toml(file: Path) -> Values:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise HakgError(f"{file} is not valid TOML: {error}") from None


def _read(file: Path, extenders: tuple[Path, ...]) -> Values:
    if file.resolve() in extenders:
        raise HakgError(f"The profile {file} extends itself.")
    own = read_toml(file)
    if "extends" not in own:
        return own
    return _merged(_read(_file(str(own.pop("extends")), file.parent), (*extenders, file.resolve())), own)


def _merged(base: Values, changes: Values) -> Values:
    nested = {key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: _merged(base[key], changes[key]) for key in nested}
