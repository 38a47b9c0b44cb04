"""What top-N lists are like, whether or not they are right: coverage, Gini, novelty and diversity."""

import numpy as np
from scipy import sparse

from hakg.protocol.metrics import LIST_METRICS, parse_metric
from hakg.protocol.parts import Split
from hakg.support.arrays import Floats, Ints, binary_matrix
from hakg.support.errors import HakgError

_USERS_AT_ONCE = 2048


def list_metric(metric: str, lists: Ints, split: Split) -> Floats:
    """A number for each user's list, or one for them all if it is coverage or Gini. Lists are padded with -1."""
    (name, cutoff), lists = parse_metric(metric), np.asarray(lists)
    if lists.ndim != 2 or lists.dtype.kind != "i" or not 0 <= lists.max(initial=-1) < split.dataset.n_items:
        raise HakgError(f"{metric} needs a row of item numbers for each user, as in evaluate(..., top={cutoff}).lists.")
    if name not in LIST_METRICS or cutoff > lists.shape[1]:
        raise HakgError(f"{metric} cannot be found from lists of {lists.shape[1]} items.")
    rows, places = np.nonzero(lists[:, :cutoff] >= 0)
    listed = binary_matrix(rows, lists[rows, places], (len(lists), split.dataset.n_items))
    if name == "novelty":  # an item that nobody has counts as one that one user has
        bits = -np.log2(np.maximum(1, split.train.getnnz(axis=0)) / split.dataset.n_users)
        return listed @ bits / np.maximum(1, listed.getnnz(axis=1))
    if name == "diversity":
        attributes = _unit_attributes(split)
        blocks = range(0, len(lists), _USERS_AT_ONCE)
        return np.concatenate([_diversity(listed[first : first + _USERS_AT_ONCE], attributes) for first in blocks])
    counts = np.sort(listed.getnnz(axis=0)[split.pools.get("test", slice(None))])
    if name == "coverage":
        return np.array([(counts > 0).mean()])
    return np.array([np.arange(1 - len(counts), len(counts), 2) @ counts / (len(counts) * counts.sum())])


def _unit_attributes(split: Split) -> sparse.csr_matrix:
    """Items x nodes: the nodes that an item is linked to, at unit length."""
    graph, (n_users, n_items) = split.dataset.knowledge, split.train.shape
    ends = np.append(graph.heads, graph.tails), np.append(graph.tails, graph.heads)
    links = binary_matrix(*ends, (len(graph.node_types),) * 2)[n_users : n_users + n_items]
    if not links.nnz:
        raise HakgError(f"Diversity compares items' attributes, and {split.dataset.name} has none.")
    return sparse.diags(np.maximum(1, links.getnnz(axis=1)) ** -0.5) @ links


def _diversity(listed: sparse.csr_matrix, attributes: sparse.csr_matrix) -> Floats:
    """One less the mean cosine of the pairs of listed items that have attributes; 0 where there is no such pair."""
    counts = listed @ (attributes.getnnz(axis=1) > 0)
    cosines = np.ravel((listed @ attributes).power(2).sum(axis=1)) - counts  # the sum's square, less each item's own
    return np.where(counts > 1, 1 - cosines / np.maximum(1, counts * (counts - 1)), 0)
