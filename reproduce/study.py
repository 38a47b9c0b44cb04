"""A study: a profile with the command's options applied. It turns a model and a dataset into runs."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from hakg.data.loading import load_dataset
from hakg.protocol.metrics import parse_metric
from hakg.protocol.settings import Scoring, SplitSettings
from hakg.support.errors import HakgError
from reproduce.adapters import BASELINES, Adapter
from reproduce.catalogue import Catalogue, display_order
from reproduce.execution import machine
from reproduce.execution.process import Process
from reproduce.execution.runner import Runner
from reproduce.profile import load_profile
from reproduce.runs import Data, Run
from reproduce.store import Store
from reproduce.tuned import Choice, protocol_name, read_choices

_RELATIVE_COST = {"hakg": 4, "kprn": 4, "mcrec": 3, "rkge": 2, "han": 2, "kgat": 2}  # only orders the work


@dataclass(frozen=True)
class Options:
    """The command line's flags. None, or an empty list, leaves the choice to the profile."""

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


class Study:
    def __init__(self, options: Options) -> None:
        self.options, self.profile = options, load_profile(options.profile)
        method = options.split or ("ratio" if options.ratio is not None else None)
        if options.ratio is not None and method != "ratio":
            raise HakgError(f"A ratio goes with the split 'ratio', not {method!r}.")
        split = self.profile.split.model_dump() | _given(method=method, ratio=options.ratio)
        scoring = self.profile.scoring.model_dump() | _given(ranking=options.ranking, users=options.users)
        self.split, self.scoring = SplitSettings.checked(split, "The split"), Scoring.checked(scoring, "The ranking")
        wanted = options.metrics or ["hit@10", "ndcg@10", "mrr@10"]
        self.metrics = list(dict.fromkeys("{}@{}".format(*parse_metric(metric)) for metric in wanted))
        self.main_metric = "ndcg@10" if "ndcg@10" in self.metrics else self.metrics[0]  # where only one is shown
        self.seeds = range(options.seeds or self.profile.seeds)
        self.results = options.results.expanduser().resolve()
        self.output = self.results / self.profile.name
        self.store, self.process = Store(self.results / "runs"), Process()
        self.catalogue = Catalogue(self.results, self.process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.stop()

    @cached_property
    def datasets(self) -> list[Data]:
        found: dict[str, Data] = {}
        for source in dict.fromkeys(self.options.datasets or self.profile.datasets):
            dataset = load_dataset(source)
            if dataset.name in found:
                dataset = replace(dataset, name=source)
            found[dataset.name] = Data(dataset, self.profile.user_share.get(dataset.name, 1.0))
        return list(found.values())

    @cached_property
    def named_models(self) -> list[str]:
        """The selection. Files named by path alone join the profile's models instead of replacing them."""
        given = self.options.models
        return given if any(not model.endswith(".py") for model in given) else self.profile.models

    @cached_property
    def models(self) -> list[Adapter]:
        wanted = [*self.named_models, *(model for model in self.options.models if model.endswith(".py"))]
        found = [adapter for model in wanted if (adapter := self.catalogue.find_unless_broken(model))]
        if not self.named_models:
            found += [*self.catalogue.installed, *filter(self._has_scores, self.catalogue.imported)]
        if not found:
            raise HakgError("\n".join(self.catalogue.broken.values()))
        by_name = {model.name: model for model in found}
        for model in found:
            if by_name[model.name].file != model.file:
                raise HakgError(f"{model.file} and {by_name[model.name].file} both use the name {model.name!r}.")
        if self.options.focus and self.options.focus not in by_name:
            focus = self.catalogue.find(self.options.focus)
            by_name[focus.name] = focus
        for name in self.profile.settings.keys() - by_name.keys() - {"hakg"}:
            if (close := get_close_matches(name.lower(), by_name, 1, 0.75)) and not (BASELINES / f"{name}.py").exists():
                raise HakgError(f"The profile has settings for {name!r}, which is no model. Did you mean {close[0]!r}?")
        return sorted(by_name.values(), key=display_order)

    @cached_property
    def focus(self) -> Adapter:
        return self.model(self.options.focus or "hakg")

    def model(self, name: str) -> Adapter:
        return next((model for model in self.models if model.name == name), None) or self.catalogue.find(name)

    def models_among(self, *usual: str, added: bool = False) -> list[Adapter]:
        """For a target that shows a few models: those that were named, else its usual ones and the focus."""
        wanted = {*usual, self.focus.name}
        return [
            model
            for model in self.models
            if model.file and (self.named_models or model.name in wanted or (added and model.role == "added"))
        ]

    @cached_property
    def choices(self) -> list[Choice]:
        return read_choices(self.output / "tuned.toml")

    def choice(self, model: Adapter, data: Data, split: SplitSettings) -> Choice | None:
        """What was tuned on this data, under this protocol if there is a choice for it."""
        fitting = [each for each in self.choices if (each.model, each.data) == (model.name, data.dataset.digest)]
        protocol = protocol_name(split, self.scoring)
        return max(fitting, key=lambda each: each.protocol == protocol, default=None)

    def untuned_settings(self, model: Adapter, data: Data) -> dict[str, Any]:
        profile = self.profile
        on_data = profile.on.get(data.dataset.name, {}).get(model.name, {})
        return (
            model.defaults
            | (profile.shared if model.on_shared_loop else {})
            | profile.settings.get(model.name, {})
            | on_data
        )

    def runs(self, model: Adapter, data: Data, changes: dict[str, Any] | None = None, **fields: Any) -> list[Run]:
        """One for each seed. `changes` are to the settings, and `fields` are those of Run."""
        fields = {"split": self.split, "scoring": self.scoring} | fields
        choice = self.choice(model, data, fields["split"])
        settings = self.untuned_settings(model, data) | (choice.settings if choice else {}) | (changes or {})
        seeds = self.seeds if model.file else range(1)
        return [Run(model, data, settings=settings if model.file else {}, seed=seed, **fields) for seed in seeds]

    @cached_property
    def machine(self) -> str:
        """Names the conditions under which times are comparable."""
        return f"{self.process.call(machine.hardware, self.options.device)}, {len(machine.cores())} threads"

    def runner(self, store: Store | None = None) -> Runner:
        options = self.options
        return Runner(
            store or self.store,
            self.results / "locks",
            self.process,
            options.device,
            options.jobs,
            None if store else options.scheduler,
            _rough_cost,
        )

    def _has_scores(self, model: Adapter) -> bool:
        runs = [self.runs(model, data)[0] for data in self.datasets]
        return any(self.store.get(run) or self.store.nearest_stale(run) for run in runs)


def _rough_cost(run: Run) -> float:
    size = len(run.data.dataset.users) * run.data.share * (run.settings.get("entity_size") or 32)
    return size * _RELATIVE_COST.get(run.model.name, 3 if run.model.role == "added" else run.model.on_shared_loop)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
