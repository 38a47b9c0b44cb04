"""The joint graph: training interactions and knowledge triples, each link in both directions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hakg.data.dataset import Knowledge
from hakg.support.arrays import Ints, Texts, binary_matrix, offsets


@dataclass(frozen=True, eq=False)
class Graph:
    """Links sorted by head, tail and relation. Nodes are users, then items, then attributes.

    Relation 2r is the r-th stated relation and 2r + 1 its inverse. Relation 0 leads from a user to an item.
    """

    heads: Ints
    relations: Ints
    tails: Ints
    node_types: Ints
    type_names: tuple[str, ...]
    relation_names: tuple[str, ...]
    n_users: int
    n_items: int
    node_ids: Texts | None = None  # as the dataset's files spell them

    user_offset = 0

    @property
    def item_offset(self) -> int:
        return self.n_users

    @property
    def n_nodes(self) -> int:
        return len(self.node_types)

    @property
    def n_types(self) -> int:
        return len(self.type_names)

    @property
    def n_relations(self) -> int:
        return len(self.relation_names)

    @cached_property
    def indptr(self) -> Ints:
        """Node v's links are those from indptr[v] up to indptr[v + 1]."""
        return offsets(self.heads, self.n_nodes)

    def users_and_items(self, by_node: Any) -> tuple[Any, Any]:
        """The users' rows and the items' rows of an array or tensor with one row a node."""
        return by_node[: self.n_users], by_node[self.n_users : self.n_users + self.n_items]

    def to_dgl(self) -> Any:
        """A heterograph by type and relation, numbered within each type. ndata["node"] is a node's number here."""
        from hakg.ops.dgl_graphs import heterograph

        return heterograph(self)

    def adjacency(self, head_type: int, tail_type: int) -> sparse.csr_matrix:
        """Nodes x nodes: one where any relation leads from a node of one type to another node of the other."""
        kept = (self.node_types[self.heads] == head_type) & (self.node_types[self.tails] == tail_type)
        kept &= self.heads != self.tails
        return binary_matrix(self.heads[kept], self.tails[kept], (self.n_nodes, self.n_nodes))


def relation_names(knowledge: Knowledge) -> tuple[str, ...]:
    """Those of the joint graph."""
    return tuple(name + suffix for name in ("interacts", *knowledge.relation_names) for suffix in ("", " (inverse)"))


def joint_graph(interactions: sparse.csr_matrix, knowledge: Knowledge) -> Graph:
    n_users, n_items = interactions.shape
    users, items = interactions.nonzero()
    sources = np.concatenate([users, knowledge.heads])
    targets = np.concatenate([items + n_users, knowledge.tails])
    stated = 2 * np.concatenate([np.zeros(len(users), np.int32), knowledge.relations + 1])
    heads, tails = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    relations = np.concatenate([stated, stated + 1])
    order = np.lexsort((relations, heads.astype(np.int64) * len(knowledge.node_types) + tails))
    return Graph(
        heads=heads[order].astype(np.int32),
        relations=relations[order].astype(np.int32),
        tails=tails[order].astype(np.int32),
        node_types=knowledge.node_types.astype(np.int32),
        type_names=knowledge.type_names,
        relation_names=relation_names(knowledge),
        n_users=n_users,
        n_items=n_items,
        node_ids=knowledge.node_ids,
    )
