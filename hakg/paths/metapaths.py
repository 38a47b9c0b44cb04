"""Meta-paths read from a graph's schema, so that the models that need them run on any dataset."""

import numpy as np
from scipy import sparse

from hakg.data.dataset import ITEM, USER
from hakg.data.graph import Graph

MetaPath = tuple[int, ...]  # node types


def best_covered_types(graph: Graph, most: int) -> list[int]:
    """Attribute types, by how many items share an attribute of that type with another item."""
    to_attribute = (graph.node_types[graph.heads] == ITEM) & (graph.node_types[graph.tails] > ITEM)
    links = np.unique(graph.heads[to_attribute].astype(np.int64) * graph.n_nodes + graph.tails[to_attribute])
    items, attributes = np.divmod(links, graph.n_nodes)
    shared = np.bincount(attributes)[attributes] > 1
    covered = np.unique(items[shared] * graph.n_types + graph.node_types[attributes[shared]]) % graph.n_types
    coverage = np.bincount(covered, minlength=graph.n_types)
    return [int(kind) for kind in np.argsort(-coverage, kind="stable")[:most] if coverage[kind]]


def user_item_metapaths(graph: Graph, attribute_types: int) -> list[MetaPath]:
    """User–item–user–item, user–item–X–item, and user–user–item and user–item–item where such links exist."""
    shared = [(USER, ITEM, kind, ITEM) for kind in (USER, *best_covered_types(graph, attribute_types))]
    return [*shared, *((USER, kind, ITEM) for kind in (USER, ITEM) if graph.adjacency(kind, kind).nnz)]


def steps(graph: Graph, metapath: MetaPath) -> list[sparse.csr_matrix]:
    """One nodes x nodes matrix for each link of the meta-path."""
    return [graph.adjacency(*metapath[k : k + 2]) for k in range(len(metapath) - 1)]
