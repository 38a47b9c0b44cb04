"""Training data in our own numbers, for adapters that compute with a RecBole network's tables themselves."""

import numpy as np
from scipy import sparse

from hakg.protocol.recommender import Train
from hakg.support.arrays import Ints


class DatasetView:
    """Item i is entity i, and users come first in the joint graph: RecBole's order, without its padding."""

    def __init__(self, train: Train) -> None:
        self.train = train

    def num(self, field: str) -> int:
        n_users, n_items = self.train.matrix.shape
        if field == "relation_id":
            return self.train.graph.n_relations + 1
        return {"user": n_users, "item": n_items, "entity": len(self.train.knowledge.node_types) - n_users}[field]

    def inter_matrix(self, form: str = "coo", value_field: str | None = None) -> sparse.spmatrix:
        return self.train.matrix.asformat(form)

    def kg_graph(self, form: str = "coo", value_field: str | None = None) -> sparse.spmatrix:
        heads, relations, tails = self.entity_triples()
        values = relations if value_field else np.ones(len(heads))
        return sparse.coo_matrix((values, (heads, tails)), shape=(self.num("entity"),) * 2).asformat(form)

    def ckg_graph(self, form: str = "coo", value_field: str | None = None) -> sparse.spmatrix | None:
        """None for the DGL form: RecBole's uses of it need arguments that DGL has dropped."""
        if form == "dgl":
            return None
        heads, relations, tails = self.joint_triples()
        values = relations if value_field else np.ones(len(heads))
        return sparse.coo_matrix((values, (heads, tails)), shape=(self.train.graph.n_nodes,) * 2).asformat(form)

    def joint_triples(self) -> tuple[Ints, Ints, Ints]:
        """Every link in both directions. RecBole skips relation 0 and expects interactions to come last."""
        graph = self.train.graph
        return graph.heads, (graph.relations - 2) % graph.n_relations + 1, graph.tails

    def entity_triples(self) -> tuple[Ints, Ints, Ints]:
        """The stated triples among items and attributes."""
        heads, relations, tails = self.joint_triples()
        n_users = self.train.graph.n_users
        kept = (heads >= n_users) & (tails >= n_users) & (relations % 2 == 1)
        return heads[kept] - n_users, relations[kept], tails[kept] - n_users
