"""Training data as a dataset of RecBole's own, in which id 0 is padding."""

import logging
import os

import numpy as np
import torch
from recbole.data.dataset import KnowledgeBasedDataset
from recbole.data.interaction import Interaction

from hakg.protocol.recommender import Train
from hakg.support.arrays import Ints


class PaddedDataset(KnowledgeBasedDataset):
    """Each user, item, entity and relation has our number plus one. RecBole's methods derive the rest."""

    uid_field, iid_field, entity_field, label_field = "user", "item", "entity", "label"
    head_entity_field, relation_field, tail_entity_field = "head", "relation_id", "tail"
    dataset_name, dataset_path, logger = "train", os.devnull, logging.getLogger("recbole")

    def __init__(self, train: Train, with_graph: bool, inverses: bool) -> None:
        (n_users, n_items), graph = train.matrix.shape, train.knowledge
        self.inter_feat = _padded(**dict(zip(("user", "item"), train.matrix.nonzero(), strict=True)))
        self.counts = {"user": n_users, "item": n_items}
        if not with_graph:
            return
        kept = (graph.heads >= n_users) & (graph.tails >= n_users)  # RecBole's graph has no users
        triples = np.stack([graph.heads - n_users, graph.relations, graph.tails - n_users])[:, kept]
        names = list(graph.relation_names)
        if inverses:
            triples = np.hstack([triples, triples[::-1] + np.array([[0], [len(names)], [0]])])
            names += [f"{name}_r" for name in names]
        self.kg_feat = _padded(head=triples[0], relation_id=triples[1], tail=triples[2])
        self.field2id_token = {"relation_id": ["[PAD]", *names, "[UI-Relation]"]}
        self.counts |= dict.fromkeys(("entity", "head", "tail"), len(graph.node_types) - n_users)
        self.counts["relation_id"] = len(names) + 1

    def num(self, field: str) -> int:
        return self.counts[field] + 1

    def entity_triples(self) -> tuple[Ints, Ints, Ints]:
        """With entities in our numbers, so that padding is never drawn as a corrupted tail."""
        return self.head_entities - 1, self.relations, self.tail_entities - 1


def _padded(**columns: Ints) -> Interaction:
    return Interaction({name: torch.from_numpy(values.astype(np.int64) + 1) for name, values in columns.items()})
