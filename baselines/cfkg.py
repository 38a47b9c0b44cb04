"""CFKG: interactions as one more relation in a translation model of the graph."""

from typing import Any, Literal

import torch
from pydantic import Field
from recbole.model import knowledge_aware_recommender
from torch import Tensor

from baselines.bridge import RecBoleRecommender
from hakg import Range, TrainingSettings


class _Network(knowledge_aware_recommender.CFKG):
    def calculate_loss(self, interaction: Any) -> Tensor:
        """One look-up for all entities, since each look-up has a gradient as large as the table."""
        sides = ("head",), ("item", "tail"), ("neg_item", "neg_tail")
        rows = [torch.cat([interaction[name] for name in side]) for side in sides]
        heads, tails, corrupted = self.entity_embedding(torch.cat(rows)).split([len(each) for each in rows])
        users = self.user_embedding(interaction["user"]) + self.relation_embedding.weight[-1]
        heads = heads + self.relation_embedding(interaction["relation_id"])
        return self.rec_loss(torch.cat([users, heads]), tails, corrupted)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        users = self.user_embedding(interaction["user"]) + self.relation_embedding.weight[-1]
        items = self.entity_embedding.weight[: self.n_items]
        return -torch.cdist(users, items) if self.loss_function == "transe" else users @ items.T


class CFKG(RecBoleRecommender):
    """Ai et al., "Learning Heterogeneous Knowledge Base Embeddings for Explainable Recommendation", Algorithms 2018.

    RecBole's class, with an L2 penalty on all weights. Each step takes as many triples as interactions, and not a
    sample of their union. The default loss is TransE's margin on distances; "inner_product" is RecBole's default.
    """

    name = "cfkg"
    role = "modern"
    model = _Network
    grid = {
        "learning_rate": Range(1e-3, 5e-2, log=True),
        "l2": Range(1e-7, 1e-4, log=True),
        "loss_function": ["inner_product", "transe"],
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        loss_function: Literal["inner_product", "transe"] = "transe"
        margin: float = Field(1.0, gt=0)  # for transe
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.01, gt=0)
        l2: float = Field(1e-5, ge=0)

    settings: Settings
