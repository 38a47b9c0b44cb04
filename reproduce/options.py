"""The command line's flags, and the protocol that they make of a profile's."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hakg.protocol.lists import LONGEST_LIST
from hakg.protocol.metrics import LIST_METRICS, parse_metric
from hakg.protocol.settings import BY_SHARE, Scoring, SplitSettings
from hakg.support.errors import HakgError
from reproduce.profile import Profile

CUTOFFS = 15  # Figure 4 has at least so many


@dataclass(frozen=True)
class Options:
    """None, or an empty list, leaves the choice to the profile."""

    profile: str = "quick"
    datasets: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    focus: str | None = None
    seeds: int | None = None
    results: Path = Path("results")
    split: str | None = None
    ratio: float | None = None
    cut: str | None = None
    min_rating: float | None = None
    core: int | None = None
    refit: bool = False
    repeats: str | None = None
    ranking: str | None = None
    users: int | None = None
    metrics: list[str] = field(default_factory=list)
    sweep: str | None = None
    trials: int = 16
    jobs: int | None = None
    device: str = "auto"
    scheduler: str | None = None
    rerun: list[str] = field(default_factory=list)
    reuse: str | None = None

    def split_settings(self, profile: Profile) -> SplitSettings:
        own, (ratio, cut) = profile.split, self._ratio_and_cut()
        implied = "temporal" if self.cut else "ratio" if ratio is not None and own.method not in BY_SHARE else None
        method = self.split or implied or own.method
        if ratio is not None and method not in BY_SHARE:
            raise HakgError(f"A ratio goes with the splits {', '.join(BY_SHARE)}, not {method!r}.")
        if self.cut and method != "temporal":
            raise HakgError(f"A cut goes with the split 'temporal', not {method!r}.")
        kept_cut = own.cut if method == "temporal" and ratio is None else None
        given = _given(method=method, ratio=ratio, refit=self.refit or None) | {"cut": cut or kept_cut}
        return SplitSettings.checked(own.model_dump() | given, "The split")

    def scoring(self, profile: Profile) -> Scoring:
        given = _given(ranking=self.ranking, users=self.users, repeats=self.repeats)
        return Scoring.checked(profile.scoring.model_dump() | given, "The ranking")

    def filters(self, profile: Profile) -> dict[str, Any]:
        return _given(min_rating=profile.min_rating, core=profile.core) | _given(
            min_rating=self.min_rating, core=self.core
        )

    def _ratio_and_cut(self) -> tuple[float | None, str | None]:
        """A cut such as 0.8 is a share."""
        if self.cut and self.ratio is not None:
            raise HakgError("Give a cut or a ratio, not both.")
        return (
            (float(self.cut), None) if re.fullmatch(r"0?\.\d+", self.cut or "") and self.cut else (self.ratio, self.cut)
        )

    def metric_names(self) -> list[str]:
        wanted = self.metrics or ["hit@10", "ndcg@10", "mrr@10"]
        return list(dict.fromkeys("{}@{}".format(*parse_metric(metric)) for metric in wanted))

    def list_length(self, scoring: Scoring) -> int:
        """How many of each user's best items the metrics need to know."""
        asked = [parse_metric(metric) for metric in self.metric_names()]
        if not (names := [name for name, _ in asked if name in LIST_METRICS]):
            return 0
        if scoring.ranking != "full":
            raise HakgError(f"The metric {names[0]} needs lists from the whole catalogue. Add RANKING=full.")
        if (longest := max(CUTOFFS, *(cutoff for _, cutoff in asked))) > LONGEST_LIST:
            raise HakgError(f"Beside {names[0]}, a cut-off can be at most {LONGEST_LIST:,}.")
        return longest


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
