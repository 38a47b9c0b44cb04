"""CKE: matrix factorisation whose item vectors include TransR's entity vectors."""

from pydantic import Field
from recbole.model import knowledge_aware_recommender
from torch import Tensor
from torch.nn import functional

from baselines.bridge import RecBoleRecommender
from baselines.bridge.transr import Triples, project
from hakg import Batch, FactorRecommender, Range, TrainingSettings
from hakg.ops.graph_ops import gather


class CKE(FactorRecommender, RecBoleRecommender):
    """Zhang et al., "Collaborative Knowledge Base Embedding for Recommender Systems", KDD 2016.

    RecBole's class, with the paper's squared L2 penalty in place of RecBole's plain norm. Only the structural part:
    there is no text or image data.
    """

    name = "cke"
    role = "baseline"
    model = knowledge_aware_recommender.CKE
    grid = {"learning_rate": Range(5e-4, 2e-2, log=True), "l2": Range(1e-4, 1e-1, log=True)}

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        kg_embedding_size: int = Field(64, ge=1, le=1024)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.002, gt=0)
        l2: float = Field(1e-2, ge=0)

    settings: Settings

    def factors(self) -> tuple[Tensor, Tensor]:
        network = self.network
        items = network.item_embedding.weight + network.entity_embedding.weight[: network.n_items]
        return network.user_embedding.weight, items

    def loss(self, batch: Batch) -> Tensor:
        loss = super().loss(batch)
        return loss if batch.context is None else loss + self.triple_loss(batch.context)

    def triple_loss(self, triples: Triples) -> Tensor:
        network = self.network
        projected = project(network.entity_embedding(triples.nodes), network.trans_w.weight, triples.counts)
        head, tail, corrupted = (projected * projected.square().sum(2, keepdim=True).clamp_min(1e-24).rsqrt()).unbind(1)
        relation = gather(functional.normalize(network.relation_embedding.weight), triples.relations)
        # Both tails have unit length, so the squared distances differ by one dot product.
        return functional.softplus(2 * ((head + relation) * (corrupted - tail)).sum(1)).mean()
