"""What ItemKNN and RP3beta share: each item's nearest items, from implicit's search."""

import numpy as np
from implicit.nearest_neighbours import all_pairs_knn
from scipy import sparse

from hakg.support.arrays import Floats
from hakg.support.threads import thread_count


def nearest_items(matrix: sparse.csr_matrix, by_user: Floats, by_item: Floats, most: int) -> sparse.csr_matrix:
    """Row i: the largest of by_item[i] x by_item[j] x the sum of by_user over the users who have both i and j."""
    scaled = sparse.diags(by_user**0.5) @ matrix @ sparse.diags(by_item)
    most = min(most + 1, matrix.shape[1])  # the item itself is usually among them
    nearest = all_pairs_knn(scaled.tocsr(), most, show_progress=False, num_threads=thread_count())
    nearest = nearest.tocsr().astype(np.float32)
    return nearest - sparse.diags(nearest.diagonal())
