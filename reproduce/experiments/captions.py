"""The notes under every figure and table: what was run, and what a reader must know before trusting it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from figures.notes import Detail, printed
from reproduce.adapters import Adapter
from reproduce.experiments.cells import (
    DISTURBED,
    INCOMPLETE,
    NOT_CONVERGED,
    RATES,
    STALE,
    UNTUNED_MARK,
    Cell,
    by_dataset,
    dataset_title,
)
from reproduce.experiments.invocation import tuning_command
from reproduce.runs import Data, split_facts
from reproduce.study import Study

INTERVALS = "Intervals are 95% ones."
PLUS_MINUS = "± is the half-width of a 95% interval."
_MARKS = {
    NOT_CONVERGED: "Not converged: its budget ended before early stopping did.",
    STALE: "Stale: from earlier code, data or settings.",
    DISTURBED: "Other programs shared the machine, so this time is not comparable.",
    INCOMPLETE: "Runs are missing.",
}


def caption(study: Study, cells: list[Cell], *own: str, ranking: bool = True, also: Iterable[Cell] = ()) -> list[str]:
    """`also` are further cells that the output rests on, under other conditions."""
    everything = [*cells, *also]
    notes = [Detail(f"Profile {study.profile.name}."), *own, _seeds(study, cells), *_conditions(study, cells, ranking)]
    marks = [f"{mark}\u00a0{meaning}" for mark, meaning in _MARKS.items() if any(mark in cell.marks for cell in cells)]
    marks += _other_settings(cells)
    notes += map(Detail, [*_shipped(study, everything), *_mixtures(everything)])
    if cells[0].runs[0].task in RATES:  # nothing below bears on one
        return notes + marks
    if warm := _where(study, cells, lambda cell: cell.settings.get("warm_start", False)):
        notes.append(Detail(f"Warm start from an SVD: {warm}."))
    if imported := _labels(cell for cell in cells if not cell.model.file):
        notes.append(f"Scored outside this harness: {imported}.")
    notes += _tuning(study, cells)
    if any(cell.model.name == "hakg" for cell in cells):
        notes.append("HAKG is a reconstruction.")
    return notes + _untuned(study, cells) + marks


def _conditions(study: Study, cells: list[Cell], ranking: bool) -> list[str]:
    """Datasets under the same protocol share a sentence."""
    alike, details = defaultdict(list), []
    for group in by_dataset(cells).values():
        data, words = group[0].runs[0].data, [*_protocol(group, ranking), *_coverage(group)]
        alike["; ".join(printed(words))].append(dataset_name(data, study))
        if rest := "; ".join(each for each in words if isinstance(each, Detail)):
            details.append(Detail(f"{dataset_title(study, data)}: {rest}."))
    return [*(f"{', '.join(names)}: {words}." for words, names in alike.items()), *details]


def _shipped(study: Study, cells: list[Cell]) -> list[str]:
    shipped = [cell for cell in cells if any(record.shipped for record in cell.records)]
    if not shipped:
        return []
    own = [cell for cell in cells if cell.records and cell not in shipped]
    inputs = ((record.inputs or {}, cell.model.file) for cell in shipped for record in cell.records if record.shipped)
    age = ", from earlier code" * any(not each or study.snapshot.changed(each, file) for each, file in inputs)
    if len(own) < len(shipped) and not {cell.model for cell in own} & {cell.model for cell in shipped}:
        return [f"Runs are shipped ones{age}{f', except for {_labels(own)}' * bool(own)}."]
    return [f"Shipped runs{age}: {_labels(shipped)}."]


def _mixtures(cells: list[Cell]) -> list[str]:
    """Libraries and devices that differ among the runs. Our own code goes by its content, and not its version."""
    found: dict[str, set[str]] = defaultdict(set)
    for model, record in ((cell.model, record) for cell in cells if cell.model.file for record in cell.records):
        environment = record.environment
        for name, version in environment.get("versions", {}).items():
            found[name].add(version.partition("+")[0])
        if model.uses_torch and "device" in environment:
            found["devices"].add(
                "CPU" if environment["device"] == "cpu" else environment["hardware"].split(" with ")[0]
            )
    mixed = [
        f"{name} {' and '.join(sorted(kinds))}"
        for name, kinds in found.items()
        if len(kinds) > 1 and name not in ("system", "hakg")
    ]
    return [f"These runs mix {'; '.join(mixed)}."] * bool(mixed)


def _other_settings(cells: list[Cell]) -> list[str]:
    """By the names that a profile uses."""
    words = [
        f"{cell.model.label} had {', '.join(f'{name} = {cell.settings.get(name)}' for name in names)}"
        for cell in cells
        if cell.stale and (names := cell.runs[0].other_settings(cell.settings))
    ]
    return [f"Unlike the profile, {'; '.join(dict.fromkeys(words))}."] * bool(words)


def settings_text(model: Adapter, settings: dict[str, Any]) -> str:
    return "; ".join(f"{model.titles.get(name, name)} = {value}" for name, value in settings.items())


def _seeds(study: Study, cells: list[Cell]) -> str:
    seeds = max(len(cell.records) for cell in cells) or max(len(cell.runs) for cell in cells)
    if seeds == 1:
        return "One seed, so this compares runs, not methods."
    repeated = {(cell.dataset, cell.model) for cell in cells if len(cell.records) > 1}
    borrowing = [cell for cell in cells if cell.is_variant and (cell.dataset, cell.model) in repeated]
    single = _where(study, cells, lambda cell: len(cell.records) == 1 and cell not in borrowing)
    fewest = min((len(cell.records) for cell in cells if len(cell.records) > 1), default=seeds)
    count = f"{fewest} to {seeds}" if fewest < seeds else seeds
    sentences = {
        f"Means of {count} seeds, whose variation counts in intervals and tests.": True,
        "A variant with one seed takes that variation from its model.": any(
            len(each.records) == 1 for each in borrowing
        ),
        f"One seed, which shows a run and not a method: {single}.": single,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def dataset_name(data: Data, study: Study) -> str:
    share, filters = study.profile.user_share.get(data.dataset.name, 1), dict(data.filters)
    words = [f"ratings of {filters['min_rating']:g} or more"] if "min_rating" in filters else []
    words += [f"{filters['core']}-core"] if "core" in filters else []
    words += [f"{share * 100:g}% of its users"] * (share < 1)
    return dataset_title(study, data) + f" ({', '.join(words)})" * bool(words)


def _coverage(cells: list[Cell]) -> list[str]:
    """What one dataset's graph and training part do not reach."""
    run, words = cells[0].runs[0], []
    facts, dataset = split_facts(run.data, run.split), run.data.dataset
    if graph_models := _labels(cell for cell in cells if cell.model.uses_graph):
        linked = Detail(f"{np.floor(facts['items_with_links_share'] * 1000) / 10:g}% of items have links")
        words.append(
            linked if len(dataset.knowledge.heads) else f"no triples, so {graph_models} ran on interactions alone"
        )
        if dropped := dataset.provenance.set_aside.get("triples between a user and an item"):
            words.append(Detail(f"{dropped:,} triples between users and items dropped"))
    if len({cell.runs[0].split for cell in cells}) == 1 and run.scoring.part == "test" and run.task not in RATES:
        cold = [
            f"{count:,} test {kind}" for kind in ("users", "items") if (count := facts[f"test_{kind}_without_training"])
        ]
        words += [Detail(f"{' and '.join(cold)} with no training data")] * bool(cold)
        if facts["repeated"]:
            fate = "counted as misses" if run.scoring.repeats == "misses" else "left out"
            words.append(f"{facts['repeated']:,} test pairs that also train {fate}")
    return words


def protocol(cells: list[Cell], ranking: bool = True) -> str:
    """The split and ranking of one dataset's cells, in words."""
    return "; ".join(_protocol(cells, ranking))


def _protocol(cells: list[Cell], ranking: bool) -> list[str]:
    run = cells[0].runs[0]
    split = split_facts(run.data, run.split)["description"]
    if len({cell.runs[0].split for cell in cells}) > 1:
        split = f"{run.split.method.replace('ratio', 'random')} splits by ratio" + ", refitted" * run.split.refit
    if not ranking:
        return [split]
    ranks = next((record.ranks for cell in cells for record in cell.records if "above" in record.result), None)
    most = run.split.negatives if ranks is None else int(ranks.competitors.max())
    words = [
        split,
        f"ranked against {'all of them' if run.split.method == 'cold-items' else 'the whole catalogue'}"
        if run.scoring.ranking == "full"
        else f"{most} negatives a user",
    ]
    if ranks is not None:
        if not ranks.listwise and (short := len(set(ranks.users[ranks.competitors < most].tolist()))):
            words[1] += f" (fewer for {short:,})"
        if len({cell.runs[0].split for cell in cells}) == 1:
            users = f"{len(ranks.evaluated):,} users"
            words.append(f"a seeded sample of {users}" if len(ranks.evaluated) == run.scoring.users else Detail(users))
    return words + ["scored on validation"] * (run.scoring.part == "validation")


def _where(study: Study, cells: list[Cell], applies: Callable[[Cell], bool]) -> str:
    """The models that it applies to, each with the datasets on which it was run and does not."""
    words, run = [], [cell for cell in cells if cell.records]
    for model in dict.fromkeys(cell.model for cell in run if applies(cell)):
        own = by_dataset([cell for cell in run if cell.model is model]).values()
        others = [dataset_title(study, group[0].runs[0].data) for group in own if not any(map(applies, group))]
        words.append(model.label + f" (not on {', '.join(others)})" * bool(others))
    return ", ".join(words)


def _tuning(study: Study, cells: list[Cell]) -> list[str]:
    found: dict[str, list[Cell]] = {}
    for cell in (cell for cell in cells if cell.records and cell.model.defaults and not cell.untuned):
        found.setdefault(study.configuration.standing(cell.runs[0]), []).append(cell)
    if len(found) == 1 and not any(cell.untuned for cell in cells):
        return [f"Settings were {status}." for status in found if status]
    return [f"Settings {status}: {_labels(group)}." for status, group in found.items() if status]


def _untuned(study: Study, cells: list[Cell]) -> list[str]:
    """The meaning of the mark, and the commands that lift it."""
    waiting: dict[bool, dict[Adapter, None]] = {False: {}, True: {}}
    for run in (cell.runs[0] for cell in cells if cell.untuned):
        changes = {name: run.settings[name] for name in run.varied if name in run.settings}
        waiting[bool(study.configuration.variant_of(run.model, run.data, run.split, changes))][run.model] = None
    commands = [tuning_command(study.options, [*waiting[False]], variants=False)] if waiting[False] else []
    commands += [tuning_command(study.options, [model], variants=True) for model in waiting[True]]
    return [f"{UNTUNED_MARK}\u00a0Not tuned on this data (to tune: {'; '.join(commands)})."] * bool(commands)


def _labels(cells: Iterable[Cell]) -> str:
    return ", ".join(dict.fromkeys(cell.model.label for cell in cells))
