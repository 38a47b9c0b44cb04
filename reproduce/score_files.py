"""Another program's scores: for every sampled candidate, or for each user's top N."""

from pathlib import Path

import numpy as np
import pandas as pd

from hakg.data.reading.delimited import read_table
from hakg.data.reading.table import Table
from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.parts import Split
from hakg.protocol.recommender import RowRecommender, Train
from hakg.support.arrays import Floats, Ints, offsets
from hakg.support.errors import HakgError


def read_scores(file: Path, pairs: pd.DataFrame) -> Floats:
    """The file's score for each pair, in the pairs' order."""
    table, given, values = _read(file)
    places = pd.MultiIndex.from_frame(pairs).get_indexer(given)
    _refuse_pairs(table, given, places < 0, "is not a candidate")
    scores = np.full(len(pairs), np.nan)
    scores[places] = values
    if len(missing := pairs[np.isnan(scores)]):
        examples = "; ".join(f"user {user!r} and item {item!r}" for user, item in missing.head(3).to_numpy())
        raise HakgError(
            f"{file} has no score for {len(missing):,} of the {len(pairs):,} candidates, such as {examples}."
        )
    return scores


class ImportedLists(RowRecommender):
    """Whatever is not listed ranks below all that is, so nothing is known beyond `depth` places.

    That is the length of the shortest list, once what the user already has is dropped. None if nothing is left out.
    """

    name = "the score file"

    def __init__(self, file: Path, split: Split, tested: Ints) -> None:
        super().__init__()
        dataset, (table, given, scores) = split.dataset, _read(file)
        users, items = (
            pd.Index(ids).get_indexer(given.get_level_values(k))
            for k, ids in enumerate((dataset.user_ids, dataset.item_ids))
        )
        _refuse_pairs(table, given, (users < 0) | (items < 0), f"has an id that the dataset {dataset.name} lacks")
        known, pool = split.seen["validation"], split.pools.get("test", np.arange(dataset.n_items))
        usable = np.flatnonzero((np.ravel(known[users, items]) == 0) & np.isin(items, pool) & (scores > -np.inf))
        usable = usable[np.argsort(users[usable], kind="stable")]
        self.starts, self.items, self.scores = offsets(users[usable], dataset.n_users), items[usable], scores[usable]
        lengths, self.n_items = np.diff(self.starts)[tested], dataset.n_items
        short = lengths < len(pool) - known[tested][:, pool].getnnz(axis=1)  # the others list all that there is
        if len(missing := tested[short & (lengths == 0)]):
            raise HakgError(
                f"{file} lists no new item for {len(missing):,} of the {len(tested):,} test users, "
                f"such as {dataset.user_ids[missing[0]]!r}."
            )
        self.depth = int(lengths[short].min()) if short.any() else None
        # The candidates of sampled ranking would pass for lists, and always hold the held-out items.
        sampled, asked = sampled_candidates(split, "test", tested), usable[np.isin(users[usable], tested)]
        keys = np.sort(users[asked] * self.n_items + items[asked])
        if self.depth and np.array_equal(keys, sampled.users * self.n_items + sampled.items):
            raise HakgError(
                f"{file} scores the sampled candidates, and is not lists. Import it with --ranking sampled."
            )

    def fit(self, train: Train) -> None:
        """It was trained elsewhere."""

    def score_all(self, users: Ints) -> Floats:
        table = np.full((len(users), self.n_items), -np.inf)
        for row, user in zip(table, users, strict=True):
            own = slice(self.starts[user], self.starts[user + 1])
            row[self.items[own]] = self.scores[own]
        return table


def _read(file: Path) -> tuple[Table, pd.MultiIndex, Floats]:
    """Its pairs and their scores. A rank, the lower the better, serves where there is no score."""
    if not file.is_file():
        raise HakgError(f"There is no score file {file}.")
    table = read_table(file, ("user", "item"), ("score", "rank"))
    if not {"score", "rank"} & table.columns.keys():
        raise HakgError(f"{file} has no 'score' or 'rank' column. It needs user, item and one of these.")
    given = pd.MultiIndex.from_arrays([table[name].to_pandas() for name in ("user", "item")])
    _refuse_pairs(table, given, given.duplicated(), "is scored twice")
    return table, given, _numbers(table, "score") if "score" in table.columns else -_numbers(table, "rank")


def _refuse_pairs(table: Table, given: pd.MultiIndex, bad: np.ndarray, cause: str) -> None:
    table.refuse(bad, "item", f"the pair of user {given[bad.argmax()][0]!r} and item {{value}} {cause}")


def _numbers(table: Table, column: str) -> Floats:
    texts = table[column].to_pandas().str.replace("−", "-")
    # Commas are decimal if no value has a point, and some value cannot be a number of thousands.
    if (
        not texts.str.contains(".", regex=False).any()
        and not texts.str.fullmatch(r"[^,]*|-?[1-9]\d{0,2}(,\d{3})+").all()
    ):
        texts = texts.str.replace(",", ".")
    table.refuse(pd.to_numeric(texts, errors="coerce").isna().to_numpy(), column, "{value} is not a number like 0.25")
    return texts.astype(float).to_numpy()
