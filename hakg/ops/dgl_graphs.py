"""Importing DGL, and the joint graph as a DGL heterograph."""

import os
from typing import Any

import numpy as np

from hakg.data.graph import Graph
from hakg.support.errors import HakgError


def require_dgl() -> Any:
    if (backend := os.environ.get("DGLBACKEND", "pytorch")) != "pytorch":
        raise HakgError(f"DGLBACKEND is {backend}, and these models need pytorch.")
    try:
        import dgl
    except Exception as error:
        raise HakgError(f"DGL, whose wheels end at Python 3.11, cannot be imported: {error!r}") from None
    return dgl


def heterograph(graph: Graph) -> Any:
    dgl = require_dgl()
    members = [np.flatnonzero(graph.node_types == kind) for kind in range(graph.n_types)]
    within_type = np.empty(graph.n_nodes, np.int64)
    for nodes in members:
        within_type[nodes] = np.arange(len(nodes))
    kinds = graph.node_types[graph.heads], graph.relations, graph.node_types[graph.tails]
    keys = np.ravel_multi_index(kinds, (graph.n_types, graph.n_relations, graph.n_types))
    order, edges = np.argsort(keys, kind="stable"), {}
    for links in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        head, relation, tail = (int(column[links[0]]) for column in kinds)
        ends = dgl.backend.tensor(within_type[graph.heads[links]]), dgl.backend.tensor(within_type[graph.tails[links]])
        edges[graph.type_names[head], graph.relation_names[relation], graph.type_names[tail]] = ends
    result = dgl.heterograph(edges, dict(zip(graph.type_names, map(len, members), strict=True)))
    for name, nodes in zip(graph.type_names, members, strict=True):
        result.nodes[name].data["node"] = dgl.backend.tensor(nodes)
    return result
