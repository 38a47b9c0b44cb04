"""The paths behind some users' best items, and whether they are faithful: the score's fall without the top ones."""

from typing import Any

import numpy as np

from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.lists import reasons
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress
from hakg.support.arrays import Floats

USERS, DRAWN = 300, 3
REMOVED = (1, 3, 5)
_RANDOM_ORDERS = 8


def explanations(model: Any, split: Split, progress: Progress) -> dict[str, Any]:
    """A user's item is the one that the model likes best among that user's test candidates."""
    users, rng = split.evaluated_users(sample=USERS), np.random.default_rng(0)
    candidates = sampled_candidates(split, "test", users)
    scores = model.score(candidates.users.copy(), candidates.items.copy())
    drawn, falls = list[dict[str, Any]](), list[dict[str, list[float]]]()
    for done, user in enumerate(rng.permutation(users).tolist()):
        progress("explaining", done, len(users))
        own = candidates.users == user
        item = int(candidates.items[own][np.argmax(scores[own])])
        attention = model.attention(user, item) if callable(getattr(model, "attention", None)) else {}
        if len(drawn) < DRAWN and (paths := reasons(model, split, user, item)):
            drawn.append({"paths": paths, "attention": [*attention.items()]})
        if hasattr(model, "score_with") and len(found := model.explain(user, item)) > max(REMOVED):
            rankings = {"weight": [[path.weight for path in found]], "random": rng.random((_RANDOM_ORDERS, len(found)))}
            if attention:
                rankings["attention"] = [[np.mean([attention[node] for node in path.nodes[1:-1]]) for path in found]]
            falls.append({name: _falls(model, user, item, np.array(each)) for name, each in rankings.items()})
    return {"drawn": drawn, "falls": {name: [each[name] for each in falls] for name in (falls[0] if falls else ())}}


def _falls(model: Any, user: int, item: int, rankings: Floats) -> list[float]:
    """For each number of paths removed, the mean over these rankings."""
    places = (-rankings).argsort(1).argsort(1)
    kept = np.concatenate([places[:1] >= 0, *(places >= count for count in REMOVED)])
    scores = model.score_with(user, item, model.paths_of(user, item), kept).astype(float)
    return (scores[0] - scores[1:].reshape(len(REMOVED), -1).mean(1)).round(5).tolist()
