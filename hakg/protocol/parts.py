"""A dataset divided into its parts. `splits` has the rules that divide it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hakg.data.dataset import Dataset
from hakg.protocol.settings import SplitSettings
from hakg.support.arrays import Ints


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

    @cached_property
    def seen(self) -> dict[str, sparse.csr_matrix]:
        """What each part's negatives avoid. Validation's are drawn without looking at test items."""
        known = self.train + self.validation
        return {"validation": known, "test": known + self.test}

    def evaluated_users(self, part: str = "test", sample: int | None = None) -> Ints:
        """Sorted users with a held-out item in this part, or a seeded sample of them."""
        return np.sort(self.user_order[getattr(self, part).getnnz(axis=1)[self.user_order] > 0][:sample])
