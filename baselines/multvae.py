"""MultVAE: a variational autoencoder of a user's items, with a multinomial likelihood."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from hakg import Batch, FactorRecommender, Range, Train, TrainingSettings
from hakg.ops.graph_ops import Links
from hakg.ops.modules import Dropout, xavier
from hakg.support.arrays import Ints


class MultVAESettings(TrainingSettings):
    hidden_size: int = Field(600, ge=1, le=4096)
    latent_size: int = Field(200, ge=1, le=4096)
    dropout: float = Field(0.5, ge=0, lt=1)  # of the input
    beta: float = Field(0.2, ge=0)  # the weight that the KL term rises to
    anneal_steps: int = Field(200_000, ge=1)  # in which it would reach 1
    batch_size: int = Field(500, ge=1)  # users
    patience: int = Field(20, ge=1)


class Autoencoder(nn.Module):
    steps: Tensor

    def __init__(self, n_items: int, settings: MultVAESettings) -> None:
        super().__init__()
        self.items = nn.Parameter(torch.empty(n_items, settings.hidden_size))
        self.bias = nn.Parameter(torch.empty(settings.hidden_size))
        self.posterior = nn.Linear(settings.hidden_size, 2 * settings.latent_size)
        self.hidden = nn.Linear(settings.latent_size, settings.hidden_size)
        self.output = nn.Linear(settings.hidden_size, n_items)
        self.dropout = Dropout(settings.dropout)
        self.register_buffer("steps", torch.zeros(()))
        xavier(self)

    def encode(self, histories: Links) -> tuple[Tensor, ...]:
        """The posterior's mean and log variance, from rows of unit length."""
        weights = self.dropout(histories.starts.diff()[histories.targets].rsqrt())
        return self.posterior((histories.weighted_sum(self.items, weights) + self.bias).tanh()).chunk(2, 1)


class MultVAE(FactorRecommender):
    """Liang et al., "Variational Autoencoders for Collaborative Filtering", WWW 2018."""

    name = "multvae"
    role = "reference"
    objective = "rows"
    Settings = MultVAESettings
    settings: MultVAESettings
    grid = {
        "learning_rate": Range(3e-4, 1e-2, log=True),
        "dropout": Range(0.1, 0.8),
        "beta": Range(0.02, 1.0, log=True),
        "anneal_steps": [200, 2000, 200_000],
    }

    def build(self, train: Train) -> nn.Module:
        n_items = train.matrix.shape[1]
        everything = np.arange(n_items)
        self.cold = self.tensor(np.delete(everything, everything if train.warm_items is None else train.warm_items))
        return Autoencoder(n_items, self.settings)

    def histories(self, users: Ints | slice) -> Links:
        rows = self.train.matrix[users]
        return Links(self.tensor(rows.indptr), self.tensor(rows.indices), rows.shape[1])

    def batches(self, users: Ints, items: Ints, size: int, epoch: int) -> Iterator[Batch]:
        for first, batch in zip(range(0, len(users), size), super().batches(users, items, size, epoch), strict=True):
            yield batch._replace(context=self.histories(users[first : first + size])) if epoch else batch

    def loss(self, batch: Batch) -> Tensor:
        network, settings, histories = self.network, self.settings, batch.context
        mean, log_variance = network.encode(histories)
        codes = mean + torch.randn_like(mean) * (log_variance / 2).exp() if network.training else mean
        chances = network.output(network.hidden(codes).tanh()).index_fill_(1, self.cold, -torch.inf).log_softmax(1)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        beta = (network.steps / settings.anneal_steps).clamp_max(settings.beta)
        network.steps += network.training
        return (beta * divergence - chances[histories.targets, histories.sources].sum()) / len(mean)

    def factors(self) -> tuple[Tensor, Tensor]:
        """The decoder's last layer is a dot product, with its bias as a further column."""
        network, output = self.network, self.network.output
        hidden = network.hidden(network.encode(self.histories(slice(None)))[0]).tanh()
        return nn.functional.pad(hidden, (0, 1), value=1), torch.cat([output.weight, output.bias[:, None]], 1)

    def weight_decay(self) -> float:
        return self.settings.l2
