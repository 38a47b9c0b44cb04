"""KGCN: an item's sampled neighbours, weighted by how much the user cares for each relation."""

from pydantic import Field
from recbole.model import knowledge_aware_recommender

from baselines._kgcn_layers import Convolution
from baselines._sampled_graph import SampledGraphRecommender
from hakg import Range, TrainingSettings


class _Network(Convolution, knowledge_aware_recommender.KGCN):
    pass


class KGCN(SampledGraphRecommender):
    """Wang et al., "Knowledge Graph Convolutional Networks for Recommender Systems", WWW 2019.

    RecBole's class with the sum aggregator, and the paper's L2 penalty on all weights in place of RecBole's plain norm.
    Negatives are drawn anew in each epoch.
    """

    name = "kgcn"
    role = "modern"
    model = _Network
    grid = {
        "learning_rate": Range(1e-3, 5e-2, log=True),
        "l2": Range(1e-7, 1e-3, log=True),
        "neighbor_sample_size": [4, 8, 16],
        "n_iter": [1, 2],
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        n_iter: int = Field(1, ge=1, le=4)  # hops
        neighbor_sample_size: int = Field(8, ge=1, le=256)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.01, gt=0)
        l2: float = Field(2e-5, ge=0)

    settings: Settings
