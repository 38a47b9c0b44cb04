"""The settings of the shared loop."""

from typing import Literal

from pydantic import Field

from hakg.protocol.settings import Settings


class TrainingSettings(Settings):
    learning_rate: float = Field(0.001, gt=0)
    l2: float = Field(0.0, ge=0)
    batch_size: int = Field(1024, ge=1)  # labelled pairs, or (user, positive, negative) triples under a ranking loss
    negatives: int = Field(1, ge=1, le=1000)  # for each positive
    max_epochs: int = Field(300, ge=1)
    epoch_steps: int | None = Field(None, ge=1)  # a cap: the epoch then sees a random share of the interactions
    patience: int = Field(10, ge=1)  # epochs without a better validation score
    validation_users: int | None = Field(None, ge=1)
    validation_ranking: Literal["sampled", "full"] = "sampled"
    cuda_graphs: bool = False  # on a GPU, replay the steps of a model that declares `fixed_shapes`
    warm_start: bool = False
    warm_scale: float = Field(0.1, gt=0)  # root mean square of the pre-trained embeddings
