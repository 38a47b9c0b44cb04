"""Where a model ranks the held-out items."""

from typing import Any

from hakg.protocol.evaluation import evaluate
from hakg.protocol.metrics import RANK_COLUMNS
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender
from hakg.protocol.settings import Scoring


def ranks(model: Recommender, split: Split, scoring: Scoring, progress: Progress, top: int = 0) -> dict[str, Any]:
    found = evaluate(model, split, scoring, progress, top)
    lists = {} if found.lists is None else {"lists": found.lists.tolist()}
    return (
        {name: getattr(found, name).tolist() for name in RANK_COLUMNS}
        | lists
        | {
            "listwise": found.listwise,
            "train_counts": split.train.getnnz(axis=1)[found.evaluated].tolist(),
            "items": split.dataset.n_items,
            "parts": [split.train.nnz, split.validation.nnz, split.test.nnz],
        }
    )
