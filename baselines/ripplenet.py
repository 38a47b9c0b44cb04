"""RippleNet: a user is the triples that spread out from their items, read by attention."""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from recbole.model import knowledge_aware_recommender
from torch import Tensor

from baselines._link_samples import sample_links
from baselines._sampled_graph import SampledGraphRecommender
from baselines.bridge.transr import project
from hakg import Range, TrainingSettings
from hakg.ops.graph_ops import gather


class _Network(knowledge_aware_recommender.RippleNet):
    """Each distinct triple of a batch is projected once, where RecBole copies a matrix for every memory."""

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        del self.kg, self.user_dict
        self.group = 1 + config["negatives"]  # pairs that share a user's memories
        triples = np.column_stack([dataset.head_entities, dataset.relations, dataset.tail_entities])
        triples = triples[np.argsort(dataset.relations, kind="stable")]
        padded, matrix = np.vstack([np.zeros((1, 3), np.int64), triples]), self.interaction_matrix.tocsr()
        starts, members, hops = matrix.indptr, matrix.indices, []
        for _ in range(self.n_hop):
            hops.append(1 + sample_links(triples[:, 0], self.n_entities, starts, members, self.n_memory))
            starts, members = np.arange(self.n_users + 1) * self.n_memory, padded[hops[-1].ravel(), 2]
        self.triples = torch.from_numpy(padded).to(self.device)
        self.memories = torch.from_numpy(np.stack(hops)).to(self.device)  # hops x users x memories

    def _build_ripple_set(self) -> None:
        """RecBole's repeats the first hop, since it looks up tensors in a dictionary of numbers."""

    def read(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """Users x n items in; their scores out, and the memories' mean plausibility summed over the hops."""
        used, places, repeats = self.memories[:, users].unique(return_inverse=True, return_counts=True)
        triples, size = self.triples[used], self.embedding_size
        vectors = self.entity_embedding(torch.cat([triples[:, ::2].reshape(-1), items.reshape(-1)]))
        ends, state = vectors.split([2 * len(used), items.numel()])
        ends, state = ends.view(-1, 2, size), state.view(*items.shape, size)
        matrices = self.relation_embedding.weight.view(-1, size, size).mT.flatten(1)
        keys, related = project(ends, matrices, torch.bincount(triples[:, 1]).tolist()).unbind(1)
        (heads, tails), responses = ends.unbind(1), []
        for hop in places:
            responses.append((state @ gather(keys, hop).mT).softmax(2) @ gather(tails, hop))
            state = self.transform_matrix(state + responses[-1])
        plausibility = ((heads * related).sum(1).sigmoid() * repeats).sum() / places[0].numel()
        return (state * sum(responses)).sum(2), plausibility

    def calculate_loss(self, interaction: Any) -> Tensor:
        users, items = (interaction[side].view(self.group, -1) for side in (self.USER_ID, self.ITEM_ID))
        scores, plausibility = self.read(users[0], items.T)
        return self.loss(scores.T.reshape(-1), interaction[self.LABEL]) - self.kg_weight * plausibility

    def predict(self, interaction: Any) -> Tensor:
        return self.read(interaction[self.USER_ID], interaction[self.ITEM_ID][:, None])[0].view(-1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        users = interaction[self.USER_ID]
        return self.read(users, torch.arange(self.n_items, device=users.device).expand(len(users), -1))[0]


class RippleNet(SampledGraphRecommender):
    """Wang et al., "RippleNet: Propagating User Preferences on the Knowledge Graph for Recommender Systems", CIKM 2018.

    RecBole's class, mended so that each hop starts where the one before ended, over links in both directions.
    A squared L2 penalty on all weights replaces RecBole's plain norm.
    """

    name = "ripplenet"
    role = "modern"
    model = _Network
    grid = {
        "learning_rate": Range(5e-4, 2e-2, log=True),
        "l2": Range(1e-8, 1e-4, log=True),
        "n_memory": [16, 32, 64],
        "n_hop": [1, 2],
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(32, ge=1, le=512)
        n_hop: int = Field(2, ge=1, le=8)
        n_memory: int = Field(32, ge=1, le=1024)  # triples for each user and hop
        kg_weight: float = Field(0.01, ge=0)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.005, gt=0)
        l2: float = Field(1e-6, ge=0)

    settings: Settings

    def config(self) -> dict[str, Any]:
        return super().config() | {"kg_reverse_r": True}
