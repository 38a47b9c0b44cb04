"""KTUP: a user reaches an item by a latent preference, as TransH's head reaches a tail by a relation."""

from pydantic import Field
from recbole.model import knowledge_aware_recommender

from baselines.bridge import RecBoleRecommender
from hakg import Range, TrainingSettings


class KTUP(RecBoleRecommender):
    """Cao et al., "Unifying Knowledge Graph Learning and Recommendation: Towards a Better Understanding of User
    Preferences", WWW 2019.

    RecBole's class, with an L2 penalty on all weights. Passes over the interactions and the triples alternate, in place
    of one joint loss, and nothing is pre-trained. Under the hard strategy, scoring takes the likeliest preference.
    """

    name = "ktup"
    role = "modern"
    model = knowledge_aware_recommender.KTUP
    grid = {
        "learning_rate": Range(5e-4, 2e-2, log=True),
        "l2": Range(1e-8, 1e-4, log=True),
        "use_st_gumbel": [False, True],
        "align_weight": Range(0.01, 1.0, log=True),
    }

    class Settings(TrainingSettings):
        embedding_size: int = Field(64, ge=1, le=4096)
        use_st_gumbel: bool = False  # the hard strategy: one preference a pair
        L1_flag: bool = False
        margin: float = Field(1.0, ge=0)
        kg_weight: float = Field(1.0, ge=0)
        align_weight: float = Field(1.0, ge=0)
        train_rec_step: int = Field(1, ge=1)  # passes over the interactions, between
        train_kg_step: int = Field(1, ge=1)  # this many over the triples
        batch_size: int = Field(2048, ge=1)
        learning_rate: float = Field(0.005, gt=0)
        l2: float = Field(1e-6, ge=0)

    settings: Settings
