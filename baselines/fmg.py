"""FMG: a factorisation machine over the factors of each meta-graph's path counts."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn

from baselines._fmg_counts import in_parallel, top_counts
from hakg import Batch, FactorRecommender, Graph, Train, TrainingSettings
from hakg.paths.metapaths import steps, user_item_metapaths
from hakg.support.arrays import Floats
from hakg.training.factor_models import distinct_rows
from hakg.training.warm_start import factorise

ALS_SWEEPS = 6


class FMGSettings(TrainingSettings):
    rank: int = Field(10, ge=1, le=1024)  # of each count matrix's factors
    machine_rank: int = Field(10, ge=1, le=1024)
    counts_per_user: int = Field(500, ge=1)
    attribute_types: int = Field(3, ge=0, le=32)
    logarithm: bool = True  # of the counts
    zeros: bool = False  # fit absent counts as zeros, by a truncated SVD. The paper leaves them out
    ridge: float = Field(1.0, gt=0)  # the L2 penalty of the factors, without `zeros`
    lasso: float = Field(1e-4, ge=0)
    batch_size: int = Field(2048, ge=1)
    learning_rate: float = Field(0.01, gt=0)


class Machine(nn.Module):
    """A factorisation machine over x = [user's factors ; item's factors], with a group a meta-graph and side."""

    user_features: Tensor
    item_features: Tensor

    def __init__(self, user_features: Tensor, item_features: Tensor, settings: FMGSettings) -> None:
        super().__init__()
        self.rank = settings.rank
        self.register_buffer("user_features", user_features)
        self.register_buffer("item_features", item_features)
        width = user_features.shape[1]
        self.linear = nn.Parameter(0.01 * torch.randn(2, width))  # the user's side, then the item's
        self.pairwise = nn.Parameter(0.05 * torch.randn(2, width, settings.machine_rank))

    def forward(self, users: Tensor | slice, items: Tensor | slice) -> tuple[Tensor, Tensor]:
        """Vectors whose dot product is the machine's output: each side's own terms become its bias."""
        (user, user_bias), (item, item_bias) = (
            self._side(0, self.user_features[users]),
            self._side(1, self.item_features[items]),
        )
        return (
            torch.cat([user, user_bias, torch.ones_like(user_bias)], 1),
            torch.cat([item, torch.ones_like(item_bias), item_bias], 1),
        )

    def group_lasso(self) -> Tensor:
        groups = self.linear.numel() // self.rank
        return (self.linear.view(groups, -1).norm(dim=1) + self.pairwise.view(groups, -1).norm(dim=1)).sum()

    def _side(self, side: int, features: Tensor) -> tuple[Tensor, Tensor]:
        summed = features @ self.pairwise[side]
        within = summed.square().sum(1) - features.square() @ self.pairwise[side].square().sum(1)
        return summed, (features @ self.linear[side] + within / 2)[:, None]


class FMG(FactorRecommender):
    """Zhao et al., "Meta-Graph Based Recommendation Fusion over Heterogeneous Information Networks", KDD 2017.

    Trained with a ranking loss where the paper predicts ratings. By default the logarithms of the counts are factorised
    by alternating least squares. Adam minimises the group lasso where the paper takes proximal steps.
    """

    name = "fmg"
    role = "baseline"
    uses_graph = True
    Settings = FMGSettings
    settings: FMGSettings
    grid = {"learning_rate": [0.001, 0.01], "lasso": [1e-4, 1e-3], "zeros": [False, True], "logarithm": [False, True]}

    def build(self, train: Train) -> nn.Module:
        settings = self.settings
        matrices = count_matrices(train.graph, settings.attribute_types, settings.counts_per_user)
        sides = zip(*(count_factors(counts, settings, train.seed) for counts in matrices), strict=True)
        user_features, item_features = (torch.from_numpy(_standardised(np.hstack(side))) for side in sides)
        return Machine(user_features, item_features, settings)

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.network(slice(None), slice(None))

    def loss(self, batch: Batch) -> Tensor:
        users, items, renumbered = distinct_rows(batch)
        user_vectors, item_vectors = self.network(users, items)
        ranking = self.ranking_loss(user_vectors, item_vectors, renumbered, 0.0)
        return ranking + self.settings.lasso * self.network.group_lasso()

    def weight_decay(self) -> float:
        return self.settings.l2


def count_matrices(graph: Graph, attribute_types: int, most: int) -> Iterator[sparse.csr_matrix]:
    """Users x items for each meta-path, then for the meta-graph in which the two best attribute types both match."""
    metapaths = [steps(graph, metapath) for metapath in user_item_metapaths(graph, attribute_types)]
    for links in metapaths:
        yield top_counts(graph, links, most)
    through_attributes = [links for links in metapaths[1:] if len(links) == 3]
    if len(through_attributes) > 1:
        (first, left, _), (_, right, _) = through_attributes[:2]
        both = in_parallel(left, right)
        yield top_counts(graph, [first, both, both.T.tocsr()], most)


def count_factors(counts: sparse.csr_matrix, settings: FMGSettings, seed: int) -> tuple[Floats, Floats]:
    matrix = counts.log1p() if settings.logarithm else counts
    return factorise(matrix, settings.rank, seed) if settings.zeros else factorise_observed(matrix, settings, seed)


def factorise_observed(matrix: sparse.csr_matrix, settings: FMGSettings, seed: int) -> tuple[Floats, Floats]:
    """Ridge factors of the stored entries only, by alternating least squares, rotated to their principal axes."""
    rank, rng = settings.rank, np.random.default_rng(seed)
    sides, (rows, columns) = (matrix, matrix.T.tocsr()), np.triu_indices(rank)
    masks = [side.sign() for side in sides]
    left = right = 1 + rng.standard_normal((matrix.shape[1], rank), np.float32)
    for turn in range(2 * ALS_SWEEPS):
        grams = np.empty((sides[turn % 2].shape[0], rank, rank))
        grams[:, rows, columns] = grams[:, columns, rows] = masks[turn % 2] @ (right[:, rows] * right[:, columns])
        solved = np.linalg.solve(grams + settings.ridge * np.eye(rank), (sides[turn % 2] @ right)[:, :, None])
        left, right = right, solved[:, :, 0].astype(np.float32)
    users, items = (side @ np.linalg.eigh(side.T.astype(float) @ side)[1] for side in (left, right))
    return users, items


def _standardised(features: Floats) -> Floats:
    """Columns of root mean square one. Those that are only rounding error stay near zero."""
    scales = np.sqrt(np.mean(features**2, axis=0))
    return (features / np.maximum(scales, 1e-2 * scales.max() + 1e-12)).astype(np.float32)
