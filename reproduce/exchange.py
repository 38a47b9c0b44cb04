"""Letting a model in another language or environment join: the split goes out as TSV, and its scores come back."""

from pathlib import Path

import numpy as np
import pandas as pd

from hakg.data.reading.delimited import read_table
from hakg.protocol.candidates import Candidates, sampled_candidates
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Recommender, Train, silent
from hakg.support.arrays import Floats, Ints
from hakg.support.atomic import write_atomically
from hakg.support.errors import HakgError
from reproduce.adapters import Adapter
from reproduce.execution import machine
from reproduce.records import Record
from reproduce.runs import split_of
from reproduce.study import Study
from reproduce.tasks.scoring import ranks


def export_split(study: Study, folder: Path) -> list[Path]:
    split = _split(study)
    dataset, graph = split.dataset, split.dataset.knowledge
    validation, test = (_candidates(study, split, part) for part in ("validation", "test"))
    names = np.concatenate(
        [dataset.user_ids, dataset.item_ids, np.arange(len(graph.node_types) - sum(split.train.shape))]
    )
    kinds = np.array(graph.type_names, object)[graph.node_types]
    frames = {
        "train": _pairs(split, *split.train.nonzero()),
        "validation": _pairs(split, validation.users, validation.items).assign(label=validation.held_out.astype(int)),
        "candidates": _pairs(split, test.users, test.items),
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


def import_scores(study: Study, name: str, file: Path) -> Record:
    if not (name.strip() and name.isprintable()) or name.endswith(".py"):
        raise HakgError(f"{name!r} cannot be a model's name.")
    if any(model.name == name.lower() for model in study.catalogue.installed):
        raise HakgError(f"An adapter already has the name {name!r}. Choose another.")
    split = _split(study)
    model = _Lookup(split, _candidates(study, split, "test"), file)
    run = study.runs(Adapter(name, name, ""), study.datasets[0])[0]
    result, seconds = ranks(model, split, run.scoring, silent), {"training": 0.0, "task": 0.0}
    record = Record(
        run.data.name, run.training, run.measurement, model.log, result, seconds, machine.environment("cpu", 1), {}
    )
    study.store.put(run, study.store.attempt(run) or study.store.begin(run), record)
    study.catalogue.add_imported(name)
    return record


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


def read_scores(file: Path, pairs: pd.DataFrame) -> Floats:
    """The file's score for each pair, in the pairs' order."""
    if not file.is_file():
        raise HakgError(f"There is no score file {file}.")
    table = read_table(file, ("user", "item", "score"))
    given = pd.MultiIndex.from_arrays([table[name].to_pandas() for name in ("user", "item")])
    places = pd.MultiIndex.from_frame(pairs).get_indexer(given)
    for bad, cause in ((places < 0, "is not a candidate"), (given.duplicated(), "is scored twice")):
        user = given[bad.argmax()][0]
        table.refuse(bad, "item", f"the pair of user {user!r} and item {{value}} {cause}")
    texts = table["score"].to_pandas().str.replace("−", "-")
    # Commas are decimal if no value has a point, and some value cannot be a number of thousands.
    if (
        not texts.str.contains(".", regex=False).any()
        and not texts.str.fullmatch(r"[^,]*|-?[1-9]\d{0,2}(,\d{3})+").all()
    ):
        texts = texts.str.replace(",", ".")
    table.refuse(pd.to_numeric(texts, errors="coerce").isna().to_numpy(), "score", "{value} is not a number like 0.25")
    scores = np.full(len(pairs), np.nan)
    scores[places] = texts.astype(float)
    if len(missing := pairs[np.isnan(scores)]):
        examples = "; ".join(f"user {user!r} and item {item!r}" for user, item in missing.head(3).to_numpy())
        raise HakgError(
            f"{file} has no score for {len(missing):,} of the {len(pairs):,} candidates, such as {examples}."
        )
    return scores


def _split(study: Study) -> Split:
    if study.scoring.ranking == "full":
        raise HakgError("Scores are exchanged for sampled candidates only, not for full ranking.")
    return split_of(study.datasets[0], study.split)


def _candidates(study: Study, split: Split, part: str) -> Candidates:
    return sampled_candidates(split, part, split.evaluated_users(part, study.scoring.users))


def _pairs(split: Split, users: Ints, items: Ints) -> pd.DataFrame:
    return pd.DataFrame({"user": split.dataset.user_ids[users], "item": split.dataset.item_ids[items]})
