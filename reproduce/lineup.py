"""Which models a command compares, and which of them is in focus."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import cached_property

from hakg.support.errors import HakgError
from reproduce.adapter_files import BASELINES
from reproduce.adapters import Adapter
from reproduce.catalogue import Catalogue, display_order
from reproduce.options import Options
from reproduce.profile import Profile

_USUAL = ("proposed", "baseline", "reference", "added")
GROUPS = {"paper": _USUAL[:2], "references": ("reference",), "modern": ("modern",), "all": (*_USUAL, "modern")}


class Lineup:
    def __init__(
        self, options: Options, profile: Profile, catalogue: Catalogue, has_scores: Callable[[Adapter], bool]
    ) -> None:
        self.options, self.profile, self.catalogue, self.has_scores = options, profile, catalogue, has_scores
        # Files named by path alone join the profile's models instead of replacing them.
        self.named = options.models if any(not model.endswith(".py") for model in options.models) else profile.models

    @cached_property
    def models(self) -> list[Adapter]:
        wanted = [*self.named, *(model for model in self.options.models if model.endswith(".py"))]
        found = [adapter for model in wanted for adapter in self._called(model)]
        found += [] if self.named else self._in_roles(_USUAL)
        if not found:
            raise HakgError("\n".join(self.catalogue.broken.values()))
        if self.options.focus and self.options.focus not in {model.name for model in found}:
            found.append(self.catalogue.find(self.options.focus))
        by_name = {model.name: model for model in found}
        for model in found:
            if by_name[model.name].file != model.file:
                files = (each.file or "imported scores" for each in (model, by_name[model.name]))
                raise HakgError(f"{' and '.join(files)} both use the name {model.name!r}.")
        self._refuse_misspelt_settings(list(by_name))
        return sorted(by_name.values(), key=display_order)

    @cached_property
    def focus(self) -> Adapter:
        return self.model(self.options.focus or "hakg")

    @property
    def focus_name(self) -> str:
        """Spares importing HAKG where it is not among the models."""
        return self.focus.name if self.options.focus else "hakg"

    def model(self, name: str) -> Adapter:
        return next((model for model in self.models if model.name == name), None) or self.catalogue.find(name)

    def among(self, *usual: str, added: bool = False) -> list[Adapter]:
        """For a target that shows a few models: those that were named, else its usual ones and the focus."""
        wanted = {*usual, self.focus_name}
        return [
            model
            for model in self.models
            if model.file and (self.named or model.name in wanted or (added and model.role == "added"))
        ]

    def _called(self, name: str) -> list[Adapter]:
        if name in GROUPS:
            return self._in_roles(GROUPS[name])
        return [adapter] if (adapter := self.catalogue.find_unless_broken(name)) else []

    def _in_roles(self, roles: tuple[str, ...]) -> list[Adapter]:
        imported = filter(self.has_scores, self.catalogue.imported) if "added" in roles else ()
        return [*(model for model in self.catalogue.installed if model.role in roles), *imported]

    def _refuse_misspelt_settings(self, names: list[str]) -> None:
        tables = set(self.profile.settings).union(self.profile.sweeps_of, *self.profile.on.values())
        for name in {table.partition(" ")[0] for table in tables - {*names}} - {*names, "hakg"}:
            if (close := get_close_matches(name.lower(), names, 1, 0.75)) and not (BASELINES / f"{name}.py").exists():
                raise HakgError(f"The profile has settings for {name!r}, which is no model. Did you mean {close[0]!r}?")
