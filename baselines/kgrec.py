"""KGRec: attention marks the triples that matter, and they steer a masked reconstruction and a contrast."""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from baselines._entity_layers import EntityNetwork, EntityRecommender, EntitySettings
from hakg import Batch, Range, Train
from hakg.ops.graph_ops import Links, gather, group
from hakg.ops.modules import mlp
from hakg.ops.triples import Triples


class KGRecSettings(EntitySettings):
    layers: int = Field(2, ge=1, le=16)
    heads: int = Field(2, ge=1, le=256)
    masked: int = Field(256, ge=0)  # triples by rationale, and as many at random
    reconstruction: float = Field(0.1, ge=0)
    contrast: float = Field(0.01, ge=0)  # the paper's c
    temperature: float = Field(1.0, gt=0)  # τ
    view_dropout: float = Field(0.5, ge=0, lt=1)  # ρ

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.size % self.heads:
            raise ValueError("size must be a multiple of heads")
        return self


class KGRecNetwork(EntityNetwork):
    settings: KGRecSettings

    def __init__(self, train: Train, settings: KGRecSettings) -> None:
        super().__init__(train, settings)
        self.query = nn.Parameter(torch.empty(settings.size, settings.size))
        for table in self.parameters():
            nn.init.xavier_uniform_(table)
        self.projections = nn.ModuleList(mlp(*[settings.size] * 3) for _ in range(2))
        starts, order = group(self.triples.relations, len(self.relations))
        relations = self.triples.relations[order]
        ranks = torch.arange(len(order), device=order.device) - starts[relations]
        # In a list of the triples by relation, the first places of each relation.
        self.first_places = (ranks + 1 <= settings.kept_triples * starts.diff()[relations]).nonzero().view(-1)

    def drawn_triples(self) -> Triples:
        shuffled = torch.randperm(len(self.triples.heads), device=self.nodes.device)
        return self.drawn(shuffled[group(self.triples.relations[shuffled], len(self.relations))[1][self.first_places]])

    def logits(self, triples: Triples, entities: Tensor) -> Tensor:
        heads = self.settings.heads
        return triples.dots(entities @ self.query, self.relations, heads) * (self.settings.size / heads) ** -0.5

    def by_head(self, triples: Triples) -> Links:
        entities = torch.arange(len(self.nodes) - self.n_users + 1, device=self.nodes.device)
        return Links(torch.searchsorted(triples.heads, entities), triples.tails, len(entities) - 1)

    def encode(self, triples: Triples, shares: Tensor, masked: Tensor | None = None) -> tuple[Tensor, ...]:
        links, present = self.by_head(triples), self.nodes.new_ones(len(triples.heads), 1)
        present = present if masked is None else present.index_fill_(0, masked, 0)

        def layer(users: Tensor, entities: Tensor) -> tuple[Tensor, Tensor]:
            weights = links.softmax(self.logits(triples, entities) + 1e4 * (present - 1)) * present
            of_items = self.histories.weighted_sum(entities[: self.n_items], shares)
            return of_items, triples.weighted_sum(entities, self.relations, weights)

        return self.layer_sums(layer, *self.tables())

    @torch.no_grad()
    def rationales(self, triples: Triples) -> Tensor:
        attention = self.by_head(triples).softmax(self.logits(triples, self.tables()[1]).mean(1, keepdim=True))
        return (attention / self.mean_weights(triples)).view(-1)

    def item_rationales(self, triples: Triples, rationales: Tensor) -> Tensor:
        """The average of an item's means as head and as tail, each 1 where it has no such triple."""
        as_head, as_tail = (
            (self.sum_by(ends, rationales) / self.sum_by(ends, torch.ones_like(rationales))).nan_to_num(1)
            for ends in (triples.heads, triples.tails)
        )
        return (as_head + as_tail)[: self.n_items] / 2

    def graph_view(self, triples: Triples) -> Tensor:
        weights = self.mean_weights(triples)
        (entities,) = self.layer_sums(
            lambda own: (triples.weighted_sum(own, self.relations, weights),), self.tables()[1]
        )
        return entities[: self.n_items]

    def interaction_view(self, shares: Tensor) -> Tensor:
        (users, entities), (audiences, order) = self.tables(), self.histories.reversed
        by_item = shares[order]

        def layer(users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
            return self.histories.weighted_sum(items, shares), audiences.weighted_sum(users, by_item)

        return self.layer_sums(layer, users, entities[: self.n_items])[1]

    def contrast(self, views: tuple[Tensor, Tensor], others: Tensor) -> Tensor:
        a, b = (functional.normalize(layers(view)) for layers, view in zip(self.projections, views, strict=True))
        pairs = (a, b), (a, gather(b, others)), (b, gather(a, others))
        own, *rivals = ((left * right).sum(1) / self.settings.temperature for left, right in pairs)
        return (torch.stack([own, own, *rivals]).logsumexp(0) - own).mean()


class KGRec(EntityRecommender):
    """Yang et al., "Knowledge Graph Self-Supervised Rationalization for Recommendation", KDD 2023.

    Every relation keeps its share of triples, where its authors' code drops the last one. On a small graph at most a
    quarter of a step's triples are masked. The epoch is chosen on validation.
    """

    name = "kgrec"
    role = "modern"
    fixed_shapes = True
    Settings = KGRecSettings
    settings: KGRecSettings
    grid = {
        "learning_rate": Range(5e-4, 2e-2, log=True),
        "l2": Range(1e-5, 1e-1, log=True),
        "contrast": Range(1e-3, 1.0, log=True),
        "temperature": Range(0.1, 1.0, log=True),
        "kept_interactions": [0.25, 0.5, 1.0],
    }

    def build(self, train: Train) -> nn.Module:
        return KGRecNetwork(train, self.settings)

    def loss(self, batch: Batch) -> Tensor:
        network, settings, device = self.network, self.settings, batch.users.device
        triples, shares = network.drawn_triples(), network.drawn_shares()
        rationales = network.rationales(triples)
        noisy, count = with_gumbel_noise(rationales), min(settings.masked, len(rationales) // 8)
        masked = torch.cat([largest(noisy, count), torch.randperm(len(noisy), device=device)[:count]])
        users, entities = network.encode(triples, shares, masked)
        rebuilt = triples.select(masked).dots(entities, network.relations)

        kept = 1 - settings.view_dropout
        # A draw without replacement by a softmax is the largest of its logits under Gumbel noise.
        logits = with_gumbel_noise(network.item_rationales(triples, rationales)[network.histories.sources])
        keys = with_gumbel_noise(logits).masked_fill_(shares == 0, -torch.inf)
        seen = torch.zeros_like(keys).index_fill_(
            0, largest(keys, int(kept * settings.kept_interactions * len(keys))), 1
        )
        views = (
            network.interaction_view(shares * seen / kept),
            network.graph_view(triples.select(largest(noisy, int(kept * len(noisy))))),
        )
        return (
            self.ranking_loss(users, entities, batch, settings.l2)
            + settings.reconstruction * functional.softplus(-rebuilt).sum() / max(1, len(masked))
            + settings.contrast * network.contrast(views, torch.randperm(network.n_items, device=device))
        )


def with_gumbel_noise(values: Tensor) -> Tensor:
    return values - torch.rand_like(values).clamp_min_(1e-20).log_().neg_().log_()


def largest(values: Tensor, count: int) -> Tensor:
    return values.topk(count, sorted=False).indices
