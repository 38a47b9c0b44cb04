"""Pre-trained factors for every node, from a truncated SVD of the training matrix."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from hakg.protocol.recommender import Train
from hakg.support.arrays import Floats, binary_matrix


def factorise(matrix: sparse.csr_matrix, rank: int, seed: int) -> tuple[Floats, Floats]:
    """Row and column factors of equal scale whose product approximates the matrix; zero past its own rank."""
    left, strengths, right = randomized_svd(matrix, min(rank, *matrix.shape), n_iter=5, random_state=seed)
    padding = ((0, 0), (0, rank - len(strengths)))
    return np.pad(left * np.sqrt(strengths), padding), np.pad(right.T * np.sqrt(strengths), padding)


def node_factors(train: Train, size: int) -> Floats:
    """Nodes x size, with a root mean square of one. An attribute takes the mean of its users and items."""
    factors = np.vstack(factorise(train.matrix, size, train.seed))
    factors /= np.sqrt(np.mean(factors**2))
    knowledge, known = train.knowledge, len(factors)
    n_nodes = len(knowledge.node_types)
    ends = np.concatenate([knowledge.heads, knowledge.tails]), np.concatenate([knowledge.tails, knowledge.heads])
    members = binary_matrix(*ends, (n_nodes, n_nodes))[known:, :known]
    return np.vstack([factors, members @ factors / np.maximum(1, members.getnnz(axis=1))[:, None]]).astype(np.float32)
