"""A dataset divided into its parts. `splits` has the rules that divide it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from hakg.data.dataset import Dataset
from hakg.protocol.settings import SplitSettings
from hakg.support.arrays import Ints, groups_of


@dataclass(frozen=True, eq=False)
class Split:
    dataset: Dataset
    settings: SplitSettings
    description: str
    train: sparse.csr_matrix  # users x items, as are the next two
    validation: sparse.csr_matrix
    test: sparse.csr_matrix
    user_order: Ints  # a sample of the users is the first so many of these
    given_negatives: sparse.csr_matrix | None = None
    repeated: sparse.csr_matrix | None = None  # test pairs that a given split also trains on
    pools: dict[str, Ints] = field(default_factory=dict)  # part -> its sorted items, where whole items are held out

    @cached_property
    def seen(self) -> dict[str, sparse.csr_matrix]:
        """What each part's negatives avoid. Validation's are drawn without looking at test items."""
        known = self.train + self.validation
        return {"validation": known, "test": known + self.test}

    def evaluated_users(self, part: str = "test", sample: int | None = None) -> Ints:
        """Sorted users with a held-out item in this part, or a seeded sample of them."""
        return np.sort(self.user_order[getattr(self, part).getnnz(axis=1)[self.user_order] > 0][:sample])

    def times_of(self, pairs: sparse.csr_matrix) -> sparse.csr_matrix | None:
        """Their times in seconds, in a matrix of the same structure."""
        dataset = self.dataset
        if dataset.seconds is None:
            return None
        keys = dataset.users.astype(np.int64) * dataset.n_items + dataset.items
        rows = np.searchsorted(keys, groups_of(pairs.indptr) * dataset.n_items + pairs.indices)
        return sparse.csr_matrix(
            (dataset.seconds.take(rows, mode="clip"), pairs.indices, pairs.indptr), pairs.shape, copy=True
        )
