"""The paper's twelve claims, each beside what was measured."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from figures.tables import Table
from hakg.protocol import statistics
from reproduce.catalogue import PAPER_ORDER
from reproduce.execution.display import duration
from reproduce.experiments import comparison, embeddings, path_search, ratios, scaling, timing, variants
from reproduce.experiments.captions import caption
from reproduce.experiments.cells import INCOMPLETE, Cell, NotApplicable, Output, Target, by_dataset
from reproduce.experiments.summaries import GAP, metric_label, percent
from reproduce.experiments.verdicts import Evidence, overall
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

    dataset: str
    cells: list[Cell]
    level: float

    def find(self, source: str, model: str = "hakg", **tags: Any) -> Cell | None:
        wanted = {"source": source} | tags
        fitting = (cell for cell in self.cells if all(cell.tags.get(name) == value for name, value in wanted.items()))
        return next((cell for cell in fitting if cell.model.name == model and cell.records), None)

    def measure(
        self, what: str, cells: list[Cell | None], estimate: Callable[..., statistics.Estimate], **claimed: Any
    ) -> Evidence:
        timed = all(cell and cell.records and cell.runs[0].machine for cell in cells)  # times are not paired by user
        if not (timed or all(cell and cell.shares_users_with(cells[0] or cell) for cell in cells)):
            return Evidence(self.dataset, what, statistics.UNKNOWN, INCOMPLETE, **claimed)
        return Evidence(self.dataset, what, estimate(*cells), "".join(cell.marks for cell in cells if cell), **claimed)

    def gain(
        self, what: str, ours: Cell | None, theirs: Cell | None, metric: str = METRIC, least: float = 0
    ) -> Evidence:
        def estimate(*cells: Cell) -> statistics.Estimate:
            return statistics.relative_gain(cells[0].scores(metric), cells[1].scores(metric), self.level)

        return self.measure(f"{what}, {metric_label(metric)}", [ours, theirs], estimate, least=least)

    def variant_gain(self, better: str, worse: str, least: float = 0) -> Evidence:
        pair = (self.find("ablation", variant=name) for name in (better, worse))
        return self.gain(f"{better} over {worse}", next(pair), next(pair), least=least)


def _beats_all(results: Results) -> Iterator[Evidence]:
    for better in ("hakg", "kgat"):
        for rival in (name for name in PAPER_ORDER[1:] if name != better):
            yield results.gain(f"{better} over {rival}", results.find("main", better), results.find("main", rival))


def _sparse_users(results: Results) -> Iterator[Evidence]:
    def estimate(ours: Cell, theirs: Cell) -> statistics.Estimate:
        groups = statistics.sparsity_groups(comparison.train_counts(ours))
        sparsest = groups == groups.min()
        return statistics.relative_gain(
            ours.scores(METRIC)[:, sparsest], theirs.scores(METRIC)[:, sparsest], results.level
        )

    for rival in PAPER_ORDER[1:]:
        pair = [results.find("main"), results.find("main", rival)]
        yield results.measure(f"hakg over {rival} in the sparsest group, NDCG@10", pair, estimate)


def _ratio_gains(results: Results) -> Iterator[Evidence]:
    for metric, gains in RATIO_GAINS.items():
        for ratio, claimed in zip(ratios.RATIOS, gains, strict=True):
            ours, theirs = (results.find("ratios", model, ratio=ratio) for model in ("hakg", "kgat"))
            yield results.gain(f"hakg over kgat at ρ = {ratio:.0%}", ours, theirs, metric, claimed / 2)


def _clusters(results: Results) -> Iterator[Evidence]:
    def estimate(ours: Cell, theirs: Cell) -> statistics.Estimate:
        return statistics.difference(embeddings.silhouettes(ours), embeddings.silhouettes(theirs), results.level)

    for rival in ("cke", "kprn", "kgat"):
        pair = [results.find("embeddings"), results.find("embeddings", rival)]
        yield results.measure(f"silhouette of hakg minus {rival}", pair, estimate, unit="number")


def _training_time(results: Results) -> Iterator[Evidence]:
    def estimate(*cells: Cell) -> statistics.Estimate:
        # A run's epochs share its conditions, so where there are several runs each counts once.
        epochs = ([timing.whole_epochs(record) for record in cell.records] for cell in cells)
        ours, theirs = (runs[0] if len(runs) == 1 else np.array([*map(np.mean, runs)]) for runs in epochs)
        return statistics.ratio_of_means(ours, theirs, results.level)

    for rival, most in (("kgat", 2.0), ("kprn", 1 - 0.763 / 2)):
        pair = [results.find("timing"), results.find("timing", rival)]
        yield results.measure(f"epoch time of hakg / {rival}", pair, estimate, most=most, unit="number")


def _subgraph_times(results: Results) -> Iterator[Evidence]:
    for method, claimed in ((path_search.OURS, {"most": 3600}), ("BFS", {"least": 86400}), ("DFS", {"least": 86400})):
        estimate = lambda cell, method=method: path_search.seconds(cell, method)  # noqa: E731
        yield results.measure(method, [results.find("subgraphs")], estimate, unit="seconds", **claimed)


def _best_values(results: Results) -> Iterator[Evidence]:
    for name, (at, second_at) in BEST_VALUES.items():
        best = results.find("sweeps", sweep=name, at=at, second_at=second_at)
        for cell in (cell for cell in results.cells if cell.tags.get("sweep") == name):
            if (point := (cell.tags["at"], cell.tags.get("second_at"))) != (at, second_at):
                ours, theirs = (" × ".join(str(value) for value in each if value) for each in ((at, second_at), point))
                yield results.gain(f"{name} {ours} over {theirs}", best, cell)


def _complexity(results: Results) -> Iterator[Evidence]:
    for against, claimed in (("interactions", 1), ("entity_size", 2)):
        line: list[Cell | None] = [cell for cell in results.cells if cell.tags.get("against") == against]
        limits: dict[str, Any] = {"least": 0.8 * claimed, "most": 1.2 * claimed, "unit": "number"}
        yield results.measure(
            f"exponent in {against}", line, lambda *cells: scaling.fitted_exponent([*cells]), **limits
        )


def _variants(*pairs: tuple[str, str], least: float = 0) -> Callable[[Results], Iterator[Evidence]]:
    return lambda results: (results.variant_gain("HAKG" + better, "HAKG" + worse, least) for better, worse in pairs)


# The claim, what must be true for it to hold, and its parts.
CLAIMS: list[tuple[str, str, Callable[[Results], Iterator[Evidence]]]] = [
    ("HAKG beats all ten baselines, and KGAT is the strongest of them", "each gain is above 0", _beats_all),
    ("HAKG helps with sparse users", "its gain over each baseline in the sparsest group is above 0", _sparse_users),
    ("HAKG gains 10 to 14% over KGAT under ratio splits", "each gain is at least half of that claimed", _ratio_gains),
    ("Its embeddings cluster by user better than CKE's, KPRN's and KGAT's", "its silhouette is higher", _clusters),
    (
        "It trains about as fast as KGAT, and in 76.3% less time than KPRN",
        "an epoch takes at most twice KGAT's, and saves at least half of that claimed on KPRN's",
        _training_time,
    ),
    ("Removing types or relations hurts", "each gain is above 0", _variants(("", "-t"), ("", "-r"))),
    (
        "Removing self-attention costs 4.85%",
        "the gain is at least half of that",
        _variants(("", "-a"), least=0.0485 / 2),
    ),
    (
        "Mean pooling beats attention, and max is the worst",
        "each gain is above 0",
        _variants(("", " att"), (" att", " max")),
    ),
    (
        "Removing the subgraph embedding hurts most",
        "the full model and every other ablation gain over it",
        _variants(*((name, "-g") for name in ("", "-t", "-r", "-a", " max", " att"))),
    ),
    ("Sampling takes minutes where BFS and DFS take days", "at most an hour, against at least a day", _subgraph_times),
    ("K = 15, L = 2, m = 5 and sizes 128 and 32 are the best", "each gains over every other value", _best_values),
    (
        "Training time is linear in interactions and quadratic in size",
        "each exponent is within 20% of that",
        _complexity,
    ),
]


def _cells(study: Study) -> list[Cell]:
    if not set(PAPER_ORDER) <= {model.name for model in study.lineup.models}:
        raise NotApplicable("The claims need HAKG and all ten of the paper's baselines.")
    hakg = study.lineup.model("hakg")
    sources = {
        "main": comparison.every_model(study),
        "ratios": ratios.FIG6.cells(study),
        "embeddings": embeddings.FIG7.cells(study),
        "timing": timing.TABLE3.cells(study),
        "ablation": variants.ablation_cells(study, hakg),
        "sweeps": [cell for name in BEST_VALUES for cell in variants.sweep_cells(study, hakg, name)],
        "subgraphs": path_search.SUBGRAPHS.cells(study),
        "scaling": scaling.scaling_cells(study, hakg),
    }
    tagged = [replace(cell, tags=cell.tags | {"source": source}) for source, cells in sources.items() for cell in cells]
    return [cell for cell in tagged if cell.model.name in PAPER_ORDER]


def _reduce(study: Study, cells: list[Cell]) -> Output:
    rows, table = [], Table(["", "Claim", "Verdict", "Weakest part (interval)", "Holds if"], text_columns=5)
    unmeasured = [replace(cell, records=[]) for cell in cells]
    seeds = {name: max(len(cell.records) for cell in own) for name, own in by_dataset(cells).items()}
    for number, (claim, rule, parts) in enumerate(CLAIMS, 1):
        count = sum(1 for name, own in by_dataset(unmeasured).items() for _ in parts(Results(name, own, 0.95)))
        level = 1 - 0.05 / count  # one part can contradict the claim, so each is held to a stricter level
        evidence = [part for name, own in by_dataset(cells).items() for part in parts(Results(name, own, level))]
        verdict, reason, worst = overall(evidence)
        table.bold.add((len(table.rows), 2))
        table.rows.append(
            [str(number), claim, verdict, f"{worst.dataset}, {worst.what}: {_text(worst)}. {reason}", rule]
        )
        for part in evidence:
            about = {
                "claim": number,
                "statement": claim,
                "verdict": verdict,
                "dataset": part.dataset,
                "part": part.what,
                "seeds": seeds[part.dataset] * (INCOMPLETE not in part.marks),
            }
            judged = dict(zip(("part_verdict", "reason"), part.judge(), strict=True))
            rows.append(about | part.estimate._asdict() | {"least": part.least, "most": part.most} | judged)
    rule = (
        "A claim holds if every part's interval lies in the stated range on every dataset, and is contradicted if "
        "one lies wholly outside. A part that rests on a run that has not converged is undecided. Intervals "
        "are 95% after Bonferroni's correction for a claim's parts; those in claims 10 and 12 are plain 95% ones."
    )
    main = [cell for cell in cells if cell.tags["source"] == "main"]
    return Output(
        pd.DataFrame(rows).assign(tested="our reconstruction of HAKG"), caption(study, main, rule, also=cells), table
    )


def _text(evidence: Evidence) -> str:
    if np.isnan(evidence.estimate.value):
        return GAP
    layouts: dict[str, Callable[[float], str]] = {"gain": percent, "number": "{:.2f}".format, "seconds": duration}
    return "{} ({} to {})".format(*map(layouts[evidence.unit], evidence.estimate))


VERDICTS = Target("The paper's claims, tested on our reconstruction of HAKG", _cells, _reduce)
