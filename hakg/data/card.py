"""The data card: what a dataset holds, what was set aside, and how it is split."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hakg.data.dataset import ITEM, Knowledge
from hakg.support.arrays import Ints

if TYPE_CHECKING:
    from hakg.protocol.parts import Split


def data_card(split: "Split") -> dict[str, Any]:
    dataset, graph = split.dataset, split.dataset.knowledge
    evaluated = split.evaluated_users()
    return {
        "name": dataset.name,
        "users": dataset.n_users,
        "items": dataset.n_items,
        "interactions": len(dataset.users),
        "density": len(dataset.users) / (dataset.n_users * dataset.n_items),
        "triples": len(graph.heads),
        "types": _counts(graph.type_names, graph.node_types),
        "relations": _counts(graph.relation_names, graph.relations),
        "items_with_links": _items_with_links(graph),
        **coverage(split),
        "set_aside": dict(dataset.provenance.set_aside),
        "assumed": " ".join(dataset.provenance.assumed) or "nothing",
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


def coverage(split: "Split") -> dict[str, Any]:
    """How much of the catalogue the graph reaches, and how many tested users and items no training pair names."""
    tested_items = split.test.getnnz(axis=0) > 0
    return {
        "items_with_links_share": _items_with_links(split.dataset.knowledge) / split.dataset.n_items,
        "test_users_without_training": int((split.train.getnnz(axis=1)[split.evaluated_users()] == 0).sum()),
        "test_items_without_training": int((split.train.getnnz(axis=0)[tested_items] == 0).sum()),
    }


def _items_with_links(graph: Knowledge) -> int:
    linked = np.zeros(len(graph.node_types), bool)
    linked[graph.heads] = linked[graph.tails] = True
    return int(linked[graph.node_types == ITEM].sum())


def _counts(names: tuple[str, ...], codes: Ints) -> dict[str, int]:
    return dict(zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True))


def _short_of_negatives(split: "Split", evaluated: Ints) -> int:
    """Given negatives are measured against the longest list, as a folder sets its own number."""
    if split.given_negatives is not None:
        given = split.given_negatives.getnnz(axis=1)[evaluated]
        return int((given < given.max()).sum())
    seen = split.seen["test"][:, split.pools.get("test", slice(None))]
    unseen = seen.shape[1] - seen.getnnz(axis=1)[evaluated]
    return int((unseen < split.settings.negatives).sum())
