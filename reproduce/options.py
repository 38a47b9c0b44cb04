"""The command line's flags, and the protocol that they make of a profile's."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hakg.protocol.metrics import parse_metric
from hakg.protocol.settings import Scoring, SplitSettings
from hakg.support.errors import HakgError
from reproduce.profile import Profile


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
        method = self.split or ("ratio" if self.ratio is not None else None)
        if self.ratio is not None and method != "ratio":
            raise HakgError(f"A ratio goes with the split 'ratio', not {method!r}.")
        return SplitSettings.checked(profile.split.model_dump() | _given(method=method, ratio=self.ratio), "The split")

    def scoring(self, profile: Profile) -> Scoring:
        given = _given(ranking=self.ranking, users=self.users)
        return Scoring.checked(profile.scoring.model_dump() | given, "The ranking")

    def metric_names(self) -> list[str]:
        wanted = self.metrics or ["hit@10", "ndcg@10", "mrr@10"]
        return list(dict.fromkeys("{}@{}".format(*parse_metric(metric)) for metric in wanted))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
