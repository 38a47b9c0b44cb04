"""A study: the parts that one command works with, put together. It turns a model and a dataset into runs."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from hakg.data.loading import load_dataset
from hakg.support.errors import HakgError
from reproduce.adapters import Adapter
from reproduce.catalogue import Catalogue
from reproduce.execution import machine
from reproduce.execution.display import console
from reproduce.execution.process import Process
from reproduce.execution.runner import Runner
from reproduce.identity.manifests import Snapshot
from reproduce.lineup import Lineup
from reproduce.options import Options
from reproduce.profile import load_profile
from reproduce.runs import Data, Run
from reproduce.shipped import PUBLISHED, Shipped
from reproduce.stale import stale_records
from reproduce.store import Store
from reproduce.tuned import Configuration


class Study:
    def __init__(self, options: Options) -> None:
        self.options, self.profile = options, load_profile(options.profile)
        self.split, self.scoring = options.split_settings(self.profile), options.scoring(self.profile)
        self.metrics = options.metric_names()
        self.main_metric = "ndcg@10" if "ndcg@10" in self.metrics else self.metrics[0]  # where only one is shown
        self.seeds = range(options.seeds or self.profile.seeds)
        self.results = options.results.expanduser().resolve()
        self.output = self.results / self.profile.name
        self.process, self.snapshot = Process(), Snapshot()
        self.catalogue = Catalogue(self.results, self.process, self.snapshot)
        self.lineup = Lineup(options, self.profile, self.catalogue, self._has_scores)
        self.configuration = Configuration(self.profile, self.scoring, self.results)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.stop()

    @cached_property
    def store(self) -> Store:
        rerun = {self.catalogue.find(name).name if name.endswith(".py") else name for name in self.options.rerun}
        return Store(self.results / "runs", self.snapshot, _shipped(self.options.reuse), rerun)

    @cached_property
    def runner(self) -> Runner:
        options = self.options
        return Runner(self.store, self.results / "locks", self.process, options.device, options.jobs, options.scheduler)

    @cached_property
    def datasets(self) -> list[Data]:
        """Datasets that share a name go by what was typed, unless they are the same data."""
        filters, sources = self.options.filters(self.profile), self.options.datasets or self.profile.datasets
        loaded = [(source, load_dataset(source, **filters)) for source in dict.fromkeys(sources)]
        distinct = {(dataset.title or dataset.name, dataset.digest): (source, dataset) for source, dataset in loaded}
        for _, dataset in distinct.values():
            for sentence in dataset.provenance.assumed:
                console.print(f"{dataset.name}: {sentence}")
        uses, shares = Counter(name for name, _ in distinct), self.profile.user_share
        return [
            Data(
                dataset, source if uses[name] > 1 else name, shares.get(dataset.name, 1.0), filters=(*filters.items(),)
            )
            for (name, _), (source, dataset) in distinct.items()
        ]

    def runs(
        self,
        model: Adapter,
        data: Data,
        changes: dict[str, Any] | None = None,
        budget: dict[str, Any] | None = None,
        **fields: Any,
    ) -> list[Run]:
        """One for each seed. `changes` to the settings make a variant, a `budget` does not, and `fields` are Run's."""
        fields = {"split": self.split, "scoring": self.scoring, "profile": self.profile.name, **fields}
        if not model.file:
            return [Run(model, data, settings={}, **fields)]
        variant = self.configuration.variant_of(model, data, fields["split"], changes or {})
        settings = self.configuration.tuned(model, data, fields["split"], variant) | (budget or {}) | (changes or {})
        return [
            Run(model, data, settings=settings, seed=seed, varied=(*(changes or ()),), **fields) for seed in self.seeds
        ]

    @cached_property
    def machine(self) -> str:
        """Names the conditions under which times are comparable."""
        hardware = self.process.call(machine.hardware, self.options.device, with_torch=self.options.device != "cpu")
        return f"{hardware}, {len(machine.cores())} threads"

    def _has_scores(self, model: Adapter) -> bool:
        runs = [self.runs(model, data)[0] for data in self.datasets]
        return any(self.store.get(run) or stale_records(self.store, run) for run in runs)


def _shipped(source: str | None) -> Shipped | None:
    if source is None:
        return None
    shipped = Shipped(PUBLISHED if source == "published" else Path(source).expanduser())
    if not shipped.folder.is_dir():
        raise HakgError(
            f"There are no shipped runs in {shipped.folder}. "
            "Give --reuse a folder that `hakg publish` wrote, such as docs/results in a clone."
        )
    return shipped
