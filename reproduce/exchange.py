"""Letting a model in another language or environment join: the split goes out as TSV, and its scores come back."""

from pathlib import Path

import numpy as np
import pandas as pd

from hakg.protocol.candidates import Candidates, sampled_candidates
from hakg.protocol.lists import LONGEST_LIST
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Recommender, Train, silent
from hakg.support.arrays import Floats, Ints
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapters import Adapter
from reproduce.execution import machine
from reproduce.records import Record
from reproduce.runs import Run, split_of
from reproduce.score_files import ImportedLists, read_scores
from reproduce.study import Study
from reproduce.tasks.scoring import ranks


def export_split(study: Study, folder: Path) -> list[Path]:
    split = _split(study)
    dataset, graph = split.dataset, split.dataset.knowledge
    validation, tested = _candidates(study, split, "validation"), split.evaluated_users("test", study.scoring.users)
    if study.scoring.ranking == "full":
        pool = split.pools.get("test")
        asked = {"users": pd.DataFrame({"user": dataset.user_ids[tested]})}
        asked |= {} if pool is None else {"new_items": pd.DataFrame({"item": dataset.item_ids[pool]})}
        asked |= {"known": _pairs(split, *split.seen["validation"].nonzero())}
    else:
        test = _candidates(study, split, "test")
        asked = {"candidates": _pairs(split, test.users, test.items)}
    names = np.concatenate(
        [dataset.user_ids, dataset.item_ids, np.arange(len(graph.node_types) - sum(split.train.shape))]
    )
    kinds = np.array(graph.type_names, object)[graph.node_types]
    frames = {
        "train": _pairs(split, *split.train.nonzero()),
        "validation": _pairs(split, validation.users, validation.items).assign(label=validation.held_out.astype(int)),
        **asked,
        "items": pd.DataFrame({"item": dataset.item_ids}),
        "triples": pd.DataFrame(
            {
                "head": names[graph.heads],
                "relation": np.array(graph.relation_names, object)[graph.relations],
                "tail": names[graph.tails],
                "head_type": kinds[graph.heads],
                "tail_type": kinds[graph.tails],
            }
        ),
    }
    contents = {folder / f"{name}.tsv": frame.to_csv(sep="\t", index=False).encode() for name, frame in frames.items()}
    if taken := [str(file) for file, content in contents.items() if file.exists() and file.read_bytes() != content]:
        raise HakgError(f"{', '.join(taken)} would be overwritten. Export to another folder.")
    for file, content in contents.items():
        write_atomically(file, content)
    return list(contents)


def import_scores(study: Study, name: str, file: Path) -> Run:
    if not (name.strip() and name.isprintable()) or name.endswith(".py"):
        raise HakgError(f"{name!r} cannot be a model's name.")
    if any(model.name == name.lower() for model in study.catalogue.installed):
        raise HakgError(f"An adapter already has the name {name!r}. Choose another.")
    split = _split(study)
    users = split.evaluated_users("test", study.scoring.users)
    lists = ImportedLists(file, split, users) if study.scoring.ranking == "full" else None
    model = lists or _Lookup(split, _candidates(study, split, "test"), file)
    run = study.runs(Adapter(name, name, ""), study.datasets[0])[0]
    result = ranks(model, split, run.scoring, silent, min(lists.depth or LONGEST_LIST, LONGEST_LIST) if lists else 0)
    result |= {"depth": lists.depth} if lists and lists.depth else {}
    seconds = {"training": 0.0, "task": 0.0}
    record = Record(
        run.data.name, run.training, run.measurement, model.log, result, seconds, machine.environment("cpu", 1), {}
    )
    study.store.put(run, study.store.attempt(run) or study.store.begin(run), record)
    study.catalogue.add_imported(name)
    return run


class _Lookup(Recommender):
    """The scores in a file, which must cover the candidates exactly."""

    name = "the score file"

    def __init__(self, split: Split, candidates: Candidates, file: Path) -> None:
        super().__init__()
        self.n_items = split.dataset.n_items
        self.keys = candidates.users * self.n_items + candidates.items
        self.scores = read_scores(file, _pairs(split, candidates.users, candidates.items))

    def fit(self, train: Train) -> None:
        """It was trained elsewhere."""

    def score(self, users: Ints, items: Ints) -> Floats:
        return self.scores[np.searchsorted(self.keys, users * self.n_items + items)]


def _split(study: Study) -> Split:
    return split_of(study.datasets[0], study.split)


def _candidates(study: Study, split: Split, part: str) -> Candidates:
    return sampled_candidates(split, part, split.evaluated_users(part, study.scoring.users))


def _pairs(split: Split, users: Ints, items: Ints) -> pd.DataFrame:
    return pd.DataFrame({"user": split.dataset.user_ids[users], "item": split.dataset.item_ids[items]})
