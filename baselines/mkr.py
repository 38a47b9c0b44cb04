"""MKR: a recommender and a model of the graph, joined by units that cross an item's vector with its entity's."""

from typing import Any

from pydantic import Field
from recbole.model.knowledge_aware_recommender import mkr
from torch import Tensor

from baselines.bridge import RecBoleRecommender
from hakg import Range, TrainingSettings


class _CrossCompress(mkr.CrossCompressUnit):
    def forward(self, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        """(v e') w is v (e · w), so the cross matrix is never formed."""
        item, entity = inputs
        return tuple(
            item * (entity @ plain.weight.T) + entity * (item @ turned.weight.T) + (plain.bias + turned.bias)
            for plain, turned in ((self.fc_vv, self.fc_ev), (self.fc_ve, self.fc_ee))
        )


class _Network(mkr.MKR):
    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        for unit in self.cc_unit:
            unit.__class__ = _CrossCompress


class MKR(RecBoleRecommender):
    """Wang et al., "Multi-Task Feature Learning for Knowledge Graph Enhanced Recommendation", WWW 2019.

    RecBole's class, scored by the inner product, with an L2 penalty on all weights. Its graph loss has no corrupted
    triples, unlike the paper's.
    """

    name = "mkr"
    role = "modern"
    model = _Network
    grid = {
        "learning_rate": Range(1e-3, 5e-2, log=True),
        "l2": Range(1e-8, 1e-4, log=True),
        "kge_interval": [1, 3, 10],
        "low_layers_num": [1, 2],
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        low_layers_num: int = Field(1, ge=1, le=8)
        high_layers_num: int = Field(1, ge=1, le=8)
        kge_interval: int = Field(3, ge=1)  # epochs from one pass over the triples to the next
        reg_weight: float = Field(1e-6, ge=0)  # on the vectors that leave the low layers
        dropout_prob: float = Field(0.0, ge=0, lt=1)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.01, gt=0)
        l2: float = Field(1e-6, ge=0)

    settings: Settings
