"""The paths behind some users' best items, and whether they are faithful: the score's fall without the top ones."""

from collections import defaultdict
from typing import Any

import numpy as np

from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.parts import Split
from hakg.protocol.reasons import reasons
from hakg.protocol.recommender import Progress, checked_scores
from hakg.support.arrays import Floats

USERS, DRAWN = 300, 4
REMOVED = (1, 3, 5)
_RANDOM_ORDERS = 8


def explanations(model: Any, split: Split, progress: Progress) -> dict[str, Any]:
    """A user's item is the one that the model likes best among that user's test candidates.

    Every user counts, however few the paths, so that all seeds have the same users. Nodes are numbers, never names.
    The pairs that are drawn are the first whose paths use a triple, as on dense data few paths do.
    """
    users, rng = split.evaluated_users(sample=USERS), np.random.default_rng(0)
    candidates = sampled_candidates(split, "test", users)
    scores = model.score(candidates.users.copy(), candidates.items.copy())
    scores = checked_scores(model.name, scores, candidates.users.shape)
    found: dict[str, Any] = {"users": rng.permutation(users).tolist(), "paths": [], "with_triples": [], "spreads": []}
    falls, drawn = defaultdict(list), []
    for done, user in enumerate(found["users"]):
        progress("explaining", done, len(users))
        own = candidates.users == user
        item = int(candidates.items[own][np.argmax(scores[own])])
        paths = reasons(model, split, user, item)
        given = model.attention(user, item) if callable(getattr(type(model), "attention", None)) else {}
        attention = {int(node): float(weight) for node, weight in given.items()}  # JSON takes no NumPy numbers
        found["paths"].append(len(paths))
        found["with_triples"].append(with_triples := sum(max(relations) > 1 for _, _, relations in paths))
        found["spreads"].append(round(float(scores[own].std()), 5))
        if paths:
            drawn.append((not with_triples, done, {"paths": paths, "attention": [*attention.items()]}))
        if hasattr(model, "score_with"):
            for name, rankings in _rankings(model.explain(user, item), attention, rng).items():
                falls[name].append(_falls(model, user, item, rankings))
    return found | {"drawn": [pair for *_, pair in sorted(drawn)[:DRAWN]], "removed": REMOVED, "falls": dict(falls)}


def _rankings(paths: list[Any], attention: dict[int, float], rng: np.random.Generator) -> dict[str, Floats]:
    """Orders x paths, the highest first to go. A path's attention is the mean of its inner nodes'."""
    found = {"weight": np.array([[weight for weight, _, _ in paths]])}
    if attention:
        found["attention"] = np.array([[np.mean([attention[node] for node in nodes[1:-1]]) for _, nodes, _ in paths]])
    return found | {"random": rng.random((_RANDOM_ORDERS, len(paths)))}


def _falls(model: Any, user: int, item: int, rankings: Floats) -> list[float]:
    """For each number of paths removed, the mean over these orders."""
    if not rankings.size:
        return [0.0] * len(REMOVED)
    places = (-rankings).argsort(1, kind="stable").argsort(1)
    kept = np.concatenate([places[:1] >= 0, *(places >= count for count in REMOVED)])
    scores = checked_scores(model.name, model.score_with(user, item, kept), (len(kept),)).astype(float)
    return (scores[0] - scores[1:].reshape(len(REMOVED), -1).mean(1)).round(5).tolist()
