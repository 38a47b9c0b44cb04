"""KGIN: users' intents are mixtures of relations, and entities gather along relation paths."""

import torch
from pydantic import Field
from torch import Tensor, nn

from baselines._entity_layers import EntityNetwork, EntityRecommender, EntitySettings
from hakg import Batch, Range, Train
from hakg.ops.modules import xavier
from hakg.ops.triples import Triples


class KGINSettings(EntitySettings):
    intents: int = Field(4, ge=1, le=256)
    independence: float = Field(1e-4, ge=0)  # the paper's λ


class KGINNetwork(EntityNetwork):
    def __init__(self, train: Train, settings: KGINSettings) -> None:
        super().__init__(train, settings)
        self.keys = nn.Parameter(torch.empty(settings.intents, settings.size))
        self.mixtures = nn.Parameter(torch.empty(settings.intents, len(self.relations)))
        xavier(self)

    def drawn_triples(self) -> Triples:
        count = len(self.triples.heads)
        return self.drawn(torch.randperm(count, device=self.nodes.device)[: int(self.settings.kept_triples * count)])

    def encode(self, triples: Triples, shares: Tensor) -> tuple[Tensor, ...]:
        weights, intents = self.mean_weights(triples), 1 + self.mixtures.softmax(1) @ self.relations

        def layer(users: Tensor, entities: Tensor) -> tuple[Tensor, Tensor]:
            of_items = self.histories.weighted_sum(entities[: self.n_items], shares)
            leaning = (self.keys @ users.T).softmax(0).T  # users x intents; a softmax over short rows is slow
            return of_items * (leaning @ intents), triples.weighted_sum(entities, self.relations, weights)

        return self.layer_sums(layer, *self.tables())

    def correlation(self) -> Tensor:
        """The distance correlations of all pairs of rows of `mixtures`, summed."""
        gaps = (self.mixtures[:, :, None] - self.mixtures[:, None]).square().add(1e-8).sqrt()
        centred = gaps - gaps.mean(1, keepdim=True) - gaps.mean(2, keepdim=True) + gaps.mean((1, 2), keepdim=True)
        rows = centred.flatten(1)
        covariances = (rows @ rows.T / rows.shape[1]).clamp_min(0).add(1e-8).sqrt()
        own = covariances.diagonal()
        return (covariances / (own[:, None] * own + 1e-8).sqrt()).triu(1).sum()


class KGIN(EntityRecommender):
    """Wang et al., "Learning Intents behind Interactions with Knowledge Graph for Recommendation", WWW 2021.

    As in its authors' code, independence is asked of the intents' relation logits. The epoch is chosen on validation.
    """

    name = "kgin"
    role = "modern"
    fixed_shapes = True
    Settings = KGINSettings
    settings: KGINSettings
    grid = {
        "learning_rate": Range(5e-4, 2e-2, log=True),
        "l2": Range(1e-5, 1e-1, log=True),
        "layers": Range(1, 3),
        "kept_interactions": [0.25, 0.5, 1.0],
    }

    def build(self, train: Train) -> nn.Module:
        return KGINNetwork(train, self.settings)

    def loss(self, batch: Batch) -> Tensor:
        network, settings = self.network, self.settings
        users, entities = network.encode(network.drawn_triples(), network.drawn_shares())
        return self.ranking_loss(users, entities, batch, settings.l2) + settings.independence * network.correlation()
