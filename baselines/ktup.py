"""KTUP: a user reaches an item by a latent preference, as TransH's head reaches a tail by a relation."""

from typing import Any

import torch
from pydantic import Field
from recbole.model.knowledge_aware_recommender import ktup
from torch import Tensor

from baselines.bridge import RecBoleRecommender
from hakg import Range, TrainingSettings


class _Network(ktup.KTUP):
    """RecBole's losses with one look-up a table. A projection is linear, so it is applied once, to the difference."""

    def distance(self, gaps: Tensor, relations: Tensor, normals: Tensor) -> Tensor:
        misses = self._transH_projection(gaps, normals) + relations
        return (misses.abs() if self.L1_flag else misses * misses).sum(-1)

    def calculate_loss(self, interaction: Any) -> tuple[Tensor, ...]:
        users, items = (
            self.user_embedding(interaction["user"]),
            torch.cat([interaction["item"], interaction["neg_item"]]),
        )
        own, entities = self.item_embedding(items), self.entity_embedding(items)
        both = (own + entities).view(2, len(users), -1)
        liked, drawn = self.distance(users - both, *self._get_preferences(users, both, self.use_st_gumbel)[1:])
        orthogonal = ktup.orthogonalLoss(self.pref_embedding.weight, self.pref_norm_embedding.weight)
        return self.rec_loss(drawn, liked), orthogonal, self.align_weight * ktup.alignLoss(own, entities, self.L1_flag)

    def calculate_kg_loss(self, interaction: Any) -> tuple[Tensor, ...]:
        nodes, kinds = torch.cat([interaction[end] for end in ("head", "tail", "neg_tail")]), interaction["relation_id"]
        vectors = self.entity_embedding(nodes)
        heads, tails = vectors.view(3, len(kinds), -1).split([1, 2])
        true, corrupted = self.distance(
            heads - tails, self.relation_embedding(kinds), self.relation_norm_embedding(kinds)
        )
        relations, normals = self.relation_embedding.weight, self.relation_norm_embedding.weight
        lengths = (relations * relations).sum(1)
        by_relation = (relations * normals).sum(1).square() / lengths.clamp_min(1e-30) + (lengths - 1).relu()
        too_long = (torch.linalg.vector_norm(vectors, dim=1).square() - 1).relu()
        loss = (self.margin + true - corrupted).relu().mean() + by_relation[kinds].sum() + too_long.sum()
        items = (nodes < self.n_items).nonzero().view(-1)
        misaligned = ktup.alignLoss(self.item_embedding(nodes[items]), vectors.index_select(0, items), self.L1_flag)
        return self.kg_weight * loss, self.align_weight * misaligned


class KTUP(RecBoleRecommender):
    """Cao et al., "Unifying Knowledge Graph Learning and Recommendation: Towards a Better Understanding of User
    Preferences", WWW 2019.

    RecBole's class, with an L2 penalty on all weights. Passes over the interactions and the triples alternate, in place
    of one joint loss, and nothing is pre-trained. Under the hard strategy, scoring takes the likeliest preference.
    """

    name = "ktup"
    role = "modern"
    model = _Network
    grid = {
        "learning_rate": Range(1e-3, 5e-2, log=True),
        "l2": Range(1e-7, 1e-4, log=True),
        "use_st_gumbel": [False, True],
        "align_weight": Range(1e-3, 1.0, log=True),
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        use_st_gumbel: bool = True  # the hard strategy: one preference a pair
        L1_flag: bool = True  # L1 distances, or else squared ones
        margin: float = Field(1.0, ge=0)
        kg_weight: float = Field(0.01, ge=0)
        align_weight: float = Field(0.01, ge=0)
        train_rec_step: int = Field(1, ge=1)  # passes over the interactions, between
        train_kg_step: int = Field(1, ge=1)  # this many over the triples
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.01, gt=0)
        l2: float = Field(1e-5, ge=0)

    settings: Settings
