"""MostPop: the same ranking for everyone."""

from hakg import Recommender, Train
from hakg.support.arrays import Floats, Ints


class MostPop(Recommender):
    """Rank items by their number of training interactions."""

    name = "mostpop"
    role = "baseline"
    personalised = False

    def fit(self, train: Train) -> None:
        self.counts = train.matrix.getnnz(axis=0)

    def score(self, users: Ints, items: Ints) -> Floats:
        return self.counts[items]

    def parameter_count(self) -> int:
        return len(self.counts)
