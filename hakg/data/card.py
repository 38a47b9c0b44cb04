"""The data card: what a dataset holds, what was set aside, and how it is split."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hakg.data.dataset import ITEM
from hakg.support.arrays import Ints

if TYPE_CHECKING:
    from hakg.protocol.splits import Split


def data_card(split: "Split") -> dict[str, Any]:
    dataset, graph = split.dataset, split.dataset.knowledge
    evaluated = split.evaluated_users()
    linked = np.zeros(len(graph.node_types), bool)
    linked[graph.heads] = linked[graph.tails] = True
    return {
        "name": dataset.name,
        "users": dataset.n_users,
        "items": dataset.n_items,
        "interactions": len(dataset.users),
        "density": len(dataset.users) / (dataset.n_users * dataset.n_items),
        "triples": len(graph.heads),
        "types": _counts(graph.type_names, graph.node_types),
        "relations": _counts(graph.relation_names, graph.relations),
        "items_with_links": int(linked[graph.node_types == ITEM].sum()),
        "set_aside": dict(dataset.provenance.set_aside),
        "users_evaluated": len(evaluated),
        "users_not_evaluated": dataset.n_users - len(evaluated),
        "users_short_of_negatives": _short_of_negatives(split, evaluated),
        "train": int(split.train.nnz),
        "validation": int(split.validation.nnz),
        "test": int(split.test.nnz),
        "split": split.description,
        "source": dataset.provenance.source,
        "terms": dataset.provenance.terms,
    }


def _counts(names: tuple[str, ...], codes: Ints) -> dict[str, int]:
    return dict(zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True))


def _short_of_negatives(split: "Split", evaluated: Ints) -> int:
    """Given negatives are measured against the longest list, as a folder sets its own number."""
    if split.given_negatives is not None:
        given = split.given_negatives.getnnz(axis=1)[evaluated]
        return int((given < given.max()).sum())
    unseen = split.dataset.n_items - split.seen["test"].getnnz(axis=1)[evaluated]
    return int((unseen < split.settings.negatives).sum())
