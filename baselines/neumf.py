"""NeuMF: matrix factorisation beside a multi-layer perceptron."""

from pydantic import Field, PositiveInt
from recbole.model import general_recommender
from torch import Tensor

from baselines.bridge import RecBoleRecommender
from hakg import Batch, Range, TrainingSettings


class NeuMF(RecBoleRecommender):
    """He et al., "Neural Collaborative Filtering", WWW 2017.

    RecBole's class, ranked on logits because its sigmoid makes ties. The two halves are not pre-trained apart.
    """

    name = "neumf"
    role = "baseline"
    model = general_recommender.NeuMF
    scoring_batch = 4096
    fixed_shapes = True
    grid = {"learning_rate": Range(3e-4, 1e-2, log=True), "l2": Range(1e-8, 1e-3, log=True)}

    class Settings(TrainingSettings):
        mf_embedding_size: int = Field(64, ge=1, le=4096)
        mlp_embedding_size: int = Field(64, ge=1, le=4096)
        mlp_hidden_size: tuple[PositiveInt, ...] = Field((128, 64), min_length=1)
        dropout_prob: float = Field(0.1, ge=0, lt=1)
        negatives: int = Field(4, ge=1, le=1000)
        batch_size: int = Field(2048, ge=1)

    settings: Settings

    def forward(self, batch: Batch) -> Tensor:
        return self.network(batch.users, batch.items)

    def node_embeddings(self) -> list[tuple[Tensor, int]]:
        network, first_item = self.network, self.network.n_users
        users = network.user_mf_embedding, network.user_mlp_embedding
        items = network.item_mf_embedding, network.item_mlp_embedding
        return [(table.weight, 0) for table in users] + [(table.weight, first_item) for table in items]
