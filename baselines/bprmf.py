"""BPRMF: matrix factorisation under a pairwise ranking loss."""

from pydantic import Field
from recbole.model.general_recommender import BPR
from torch import Tensor

from baselines.bridge import RecBoleRecommender
from hakg import FactorRecommender, Range, TrainingSettings


class BPRMF(FactorRecommender, RecBoleRecommender):
    """Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009.

    RecBole's class, with the paper's L2 penalty, which RecBole lacks. Departs from the paper in using Adam.
    """

    name = "bprmf"
    role = "baseline"
    model = BPR
    fixed_shapes = True
    grid = {"learning_rate": Range(5e-4, 2e-2, log=True), "l2": Range(1e-4, 1e-1, log=True)}

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.002, gt=0)
        l2: float = Field(1e-2, ge=0)

    settings: Settings

    def factors(self) -> tuple[Tensor, Tensor]:
        return self.network.user_embedding.weight, self.network.item_embedding.weight
