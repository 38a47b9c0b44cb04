"""The paper's twelve claims, each beside what was measured."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol import statistics
from hakg.support.arrays import Floats
from reproduce.catalogue import PAPER_ORDER
from reproduce.execution.display import duration
from reproduce.experiments import comparison, embeddings, path_search, ratios, scaling, timing, variants
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import Cell, NotApplicable, Output, Target, by_dataset, dataset_title, with_repeats
from reproduce.experiments.summaries import GAP, metric_label, number, percent
from reproduce.experiments.verdicts import MISSING, Evidence, doubts_about, overall
from reproduce.runs import differing
from reproduce.study import Study

METRIC = "ndcg@10"
RATIO_GAINS = {
    "hit@10": (0.107, 0.105, 0.109, 0.108),
    "ndcg@10": (0.102, 0.104, 0.106, 0.105),
    "mrr@10": (0.136, 0.134, 0.132, 0.133),
}
BEST_VALUES = {"paths": (15, None), "layers": (2, None), "heads": (5, None), "sizes": (128, 32)}


class Results(NamedTuple):
    """One dataset's cells, and the level of the intervals drawn from them."""

    cells: list[Cell]
    level: float

    def find(self, source: str, model: str = "hakg", **tags: Any) -> Cell | None:
        wanted = {"source": source} | tags
        fitting = (cell for cell in self.cells if all(cell.tags.get(name) == value for name, value in wanted.items()))
        return next((cell for cell in fitting if cell.model.name == model and cell.records), None)

    def timed(
        self, what: str, cells: Sequence[Cell | None], estimate: Callable[..., statistics.Estimate], **claimed: Any
    ) -> Evidence:
        found = [cell for cell in cells if cell and cell.records]
        if len(found) < len(cells):
            return Evidence(what, statistics.UNKNOWN, [MISSING], **claimed)
        seeds = min(len(cell.records) for cell in found)
        return Evidence(what, estimate(*found), doubts_about(found), seeds=seeds, **claimed)

    def paired(
        self, what: str, ours: Cell | None, theirs: Cell | None, scores: Callable[[Cell], Floats], **claimed: Any
    ) -> Evidence:
        """A side with one seed takes its seed variance from the repeats of its model's default setting."""
        if not (ours and theirs and ours.shares_users_with(theirs)):
            return Evidence(what, statistics.UNKNOWN, [MISSING], **claimed)
        first, second = (self._repeated(cell) for cell in (ours, theirs))
        compare = statistics.relative_gain if claimed.get("unit", "gain") == "gain" else statistics.difference
        repeats = scores(first) if first else None, scores(second) if second else None
        estimate = compare(scores(ours), scores(theirs), self.level, repeats)
        doubts = doubts_about([ours, theirs]) + ["a model has one seed"] * (not (first and second))
        return Evidence(what, estimate, doubts, seeds=min(len(ours.records), len(theirs.records)), **claimed)

    def gain(
        self, what: str, ours: Cell | None, theirs: Cell | None, metric: str = METRIC, least: float = 0
    ) -> Evidence:
        return self.paired(
            f"{what}, {metric_label(metric)}", ours, theirs, lambda cell: cell.scores(metric), least=least
        )

    def variant_gain(self, better: str, worse: str, least: float = 0) -> Evidence:
        pair = (self.find("ablation", variant="HAKG" + name) if name else self.find("main") for name in (better, worse))
        return self.gain(f"HAKG{better} over HAKG{worse}", next(pair), next(pair), least=least)

    def _repeated(self, cell: Cell) -> Cell | None:
        default = self.find("main", cell.model.name) if cell.runs[0].task == "score" else None
        return next((each for each in (cell, default) if each and len(each.records) > 1), None)


def _beats(better: str, rivals: list[str]) -> Callable[[Results], Iterator[Evidence]]:
    return lambda results: (
        results.gain(f"{better} over {rival}", results.find("main", better), results.find("main", rival))
        for rival in rivals
    )


def _sparse_users(results: Results) -> Iterator[Evidence]:
    def sparsest(cell: Cell) -> Floats:
        groups = statistics.sparsity_groups(comparison.train_counts(cell))
        return cell.scores(METRIC)[:, groups == groups.min()]

    for rival in PAPER_ORDER[1:]:
        what = f"hakg over {rival} in the sparsest group, NDCG@10"
        yield results.paired(what, results.find("main"), results.find("main", rival), sparsest)


def _ratio_gains(results: Results) -> Iterator[Evidence]:
    for metric, gains in RATIO_GAINS.items():
        for ratio, claimed in zip(ratios.RATIOS, gains, strict=True):
            ours, theirs = (results.find("ratios", model, ratio=ratio) for model in ("hakg", "kgat"))
            yield results.gain(f"hakg over kgat at ρ = {ratio:.0%}", ours, theirs, metric, claimed / 2)


def _clusters(results: Results) -> Iterator[Evidence]:
    for rival in ("cke", "kprn", "kgat"):
        ours, theirs = results.find("embeddings"), results.find("embeddings", rival)
        shared = min((embeddings.silhouettes(cell).shape[1] for cell in (ours, theirs) if cell), default=0)
        scores = partial(embeddings.silhouettes, users=shared)
        yield results.paired(f"silhouette of hakg minus {rival}", ours, theirs, scores, unit="number")


def _training_time(results: Results) -> Iterator[Evidence]:
    def estimate(*cells: Cell) -> statistics.Estimate:
        """The ratio to the best epoch, in an interval that covers an epoch's too: both must give the same answer."""
        ours, theirs = (pd.DataFrame(map(timing.times, cell.records)) for cell in cells)
        whole, epoch = (
            statistics.ratio_of_means(ours[name].to_numpy(), theirs[name].to_numpy(), results.level)
            for name in ("to_best_seconds", "epoch_seconds")
        )
        return whole._replace(low=min(whole.low, epoch.low), high=max(whole.high, epoch.high))

    for rival, most in (("kgat", 2.0), ("kprn", 1 - 0.763 / 2)):
        pair = [results.find("timing"), results.find("timing", rival)]
        part = results.timed(f"training time of hakg / {rival}", pair, estimate, most=most, unit="number")
        resized = any(cell and _resized(cell) for cell in pair)
        yield part._replace(doubts=["the sizes are not the paper's"] * resized + part.doubts)


def _resized(cell: Cell) -> bool:
    """An adapter's defaults are its paper's."""
    changed = differing(cell.settings, cell.model.defaults)
    return any(name.endswith("_size") or name in ("layers", "update", "paths", "heads", "mlp") for name in changed)


def _subgraph_times(results: Results) -> Iterator[Evidence]:
    for method, claimed in ((path_search.OURS, {"most": 3600}), ("BFS", {"least": 86400}), ("DFS", {"least": 86400})):
        estimate = partial(path_search.seconds, method=method)
        yield results.timed(method, [results.find("subgraphs")], estimate, unit="seconds", **claimed)


def _best_values(results: Results) -> Iterator[Evidence]:
    for name, (at, second_at) in BEST_VALUES.items():
        best = results.find("sweeps", sweep=name, at=at, second_at=second_at)
        for cell in (cell for cell in results.cells if cell.tags.get("sweep") == name):
            if (point := (cell.tags["at"], cell.tags.get("second_at"))) != (at, second_at):
                ours, theirs = (" × ".join(str(value) for value in each if value) for each in ((at, second_at), point))
                yield results.gain(f"{name} {ours} over {theirs}", best, cell)


def _complexity(results: Results) -> Iterator[Evidence]:
    for against, claimed in (("interactions", 1), ("entity_size", 2)):
        line = [cell for cell in results.cells if cell.tags.get("against") == against]
        limits: dict[str, Any] = {"least": 0.8 * claimed, "most": 1.2 * claimed, "unit": "number"}
        yield results.timed(f"exponent in {against}", line, lambda *cells: scaling.fitted_exponent([*cells]), **limits)


def _variants(*pairs: tuple[str, str], least: float = 0) -> Callable[[Results], Iterator[Evidence]]:
    return lambda results: (results.variant_gain(better, worse, least) for better, worse in pairs)


# By its number: the claim, what must be true for it to hold, and its parts.
CLAIMS: dict[str, tuple[str, str, Callable[[Results], Iterator[Evidence]]]] = {
    "1a": ("HAKG beats all ten baselines", "each gain is above 0", _beats("hakg", PAPER_ORDER[1:])),
    "1b": ("KGAT is the strongest of them", "each gain is above 0", _beats("kgat", PAPER_ORDER[1:-1])),
    "2": ("HAKG helps with sparse users", "it gains over each baseline in the sparsest group", _sparse_users),
    "3": ("HAKG gains 10 to 14% over KGAT under ratio splits", "each gain is at least half of that", _ratio_gains),
    "4": ("Its embeddings cluster by user better than CKE's, KPRN's and KGAT's", "its silhouette is higher", _clusters),
    "5": (
        "It trains about as fast as KGAT, and in 76.3% less time than KPRN",
        "in an epoch and to the best one, it takes at most twice KGAT's time, and saves half of that on KPRN's",
        _training_time,
    ),
    "6": ("Removing types or relations hurts", "each gain is above 0", _variants(("", "-t"), ("", "-r"))),
    "7": (
        "Removing self-attention costs 4.85%",
        "the gain is at least half of that",
        _variants(("", "-a"), least=0.0485 / 2),
    ),
    "8": (
        "Mean pooling beats attention, and max is the worst",
        "each gain is above 0",
        _variants(("", " att"), (" att", " max")),
    ),
    "9": (
        "Removing the subgraph embedding hurts most",
        "the full model and every other ablation gain over it",
        _variants(*((name, "-g") for name in ("", "-t", "-r", "-a", " max", " att"))),
    ),
    "10": (
        "Sampling takes minutes where BFS and DFS take days",
        "at most an hour, against at least a day",
        _subgraph_times,
    ),
    "11": ("K = 15, L = 2, m = 5 and sizes 128 and 32 are the best", "each gains over every other value", _best_values),
    "12": (
        "Training time is linear in interactions and quadratic in size",
        "each exponent is within 20% of that, the second at large sizes",
        _complexity,
    ),
}


def _cells(study: Study) -> list[Cell]:
    if not set(PAPER_ORDER) <= {model.name for model in study.lineup.models}:
        raise NotApplicable("The claims need HAKG and all ten of the paper's baselines.")
    hakg = study.lineup.model("hakg")
    sources = {
        "main": [with_repeats(study, cell) for cell in comparison.every_model(study)],
        "ratios": ratios.FIG6.cells(study),
        "embeddings": [with_repeats(study, cell) for cell in embeddings.FIG7.cells(study)],
        "timing": timing.TABLE3.cells(study),
        "ablation": variants.ablation_cells(study, hakg),
        "sweeps": [cell for name in BEST_VALUES for cell in variants.sweep_cells(study, hakg, name)],
        "subgraphs": path_search.SUBGRAPHS.cells(study),
        "scaling": scaling.scaling_cells(study, hakg),
    }
    tagged = [replace(cell, tags=cell.tags | {"source": source}) for source, cells in sources.items() for cell in cells]
    return [cell for cell in tagged if cell.model.name in PAPER_ORDER]


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows, datasets = [], by_dataset(cells)
    titles = [dataset_title(study, own[0].runs[0].data) for own in datasets.values()]
    header = ["", "Claim", *titles, "Weakest part (interval)", "Holds if"]
    table = Table(header, text_columns=len(header))
    for key, (claim, rule, parts) in CLAIMS.items():
        line, weakest = [key, claim], []
        for (dataset, own), title in zip(datasets.items(), titles, strict=True):
            count = sum(1 for _ in parts(Results([replace(cell, records=[]) for cell in own], 0.95)))
            evidence = list(parts(Results(own, 1 - 0.05 / count)))  # one part can contradict the claim
            verdict, reason, worst = overall(evidence)
            if verdict != "undecided":
                table.bold.add((len(table.rows), len(line)))
            measured = any(part.seeds for part in evidence)
            line.append(verdict if measured else "not run")
            weakest += [f"{title}, {worst.what}: {_text(worst)}; {reason}."] * measured
            for part in evidence:
                about = {"claim": key, "statement": claim, "dataset": dataset, "verdict": verdict, "part": part.what}
                judged = dict(zip(("part_verdict", "reason"), part.judge(), strict=True))
                limits = {"least": part.least, "most": part.most}
                rows.append(about | {"seeds": part.seeds} | part.estimate._asdict() | limits | judged)
        table.rows.append([*line, " ".join(weakest) or GAP, rule])
    rule = (
        "On a dataset, a claim holds if every part's interval lies in the stated range, and is contradicted if one "
        "lies wholly outside. Under 1%: a claimed gain is shown to be smaller than that. A part with a known confound "
        "is undecided. Intervals count users and seeds, and are 95% after Bonferroni's correction for a claim's parts; "
        "those in claims 10 and 12 are plain 95% ones."
    )
    main = [cell for cell in cells if cell.tags["source"] == "main"]
    return Output(
        pd.DataFrame(rows).assign(tested="our reconstruction of HAKG"), caption(study, main, rule, also=cells), table
    )


def _text(evidence: Evidence) -> str:
    if np.isnan(evidence.estimate.value):
        return GAP
    layouts: dict[str, Callable[[float], str]] = {
        "gain": percent,
        "number": partial(number, layout="{:z.2f}"),
        "seconds": duration,
    }
    return "{} ({} to {})".format(*map(layouts[evidence.unit], evidence.estimate))


VERDICTS = Target("The paper's claims, tested on our reconstruction of HAKG", _cells, _reduce)
