"""Hashes of what the protocol produced. A run is keyed on these, and not on the code that produced it."""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

from hakg.protocol.candidates import sampled_candidates
from hakg.protocol.parts import Split
from hakg.protocol.settings import Scoring
from hakg.support.arrays import Ints

# Every user's negatives follow from the parts by one rule, so this many show any change to that rule.
_USERS_DRAWN = 2000


def training_digest(split: Split) -> str:
    """Of all that a model can learn from or stop by. The test part has no bearing on it."""
    graph = split.dataset.knowledge
    triples = graph.heads, graph.relations, graph.tails, graph.node_types, graph.relation_names, graph.type_names
    drawn = _drawn(split, "validation", split.evaluated_users("validation"))
    times = split.times_of(split.seen["validation"] if split.settings.refit else split.train)
    extras = graph.node_ids, None if times is None else times.data, split.settings.refit, *split.pools.values()
    return _hash(split.train, split.validation, split.user_order, *triples, *drawn, *extras)


def scoring_digest(split: Split, scoring: Scoring) -> str:
    """Of the held-out pairs and what they are ranked against."""
    users = split.evaluated_users(scoring.part, scoring.users)
    rivals = ("full",) if scoring.ranking == "full" else (split.given_negatives, *_drawn(split, scoring.part, users))
    missed = split.repeated if scoring.repeats == "misses" else None
    return _hash(
        getattr(split, scoring.part), split.seen[scoring.part], users, *rivals, split.pools.get(scoring.part), missed
    )


def _drawn(split: Split, part: str, users: Ints) -> tuple[Ints, ...]:
    candidates = sampled_candidates(split, part, users[:_USERS_DRAWN])
    return candidates.users, candidates.items, candidates.held_out


def _hash(*values: Any) -> str:
    """The same on every platform, whatever width its integers have."""
    digest = hashlib.sha256()
    for value in values:
        for part in (value.shape, value.indptr, value.indices) if sparse.issparse(value) else (value,):
            if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
                content = np.asarray(part, "<f8" if part.dtype.kind == "f" else "<i8").tobytes()
            else:
                content = "\0".join(map(str, np.atleast_1d(np.asarray(part, object)))).encode()
            digest.update(len(content).to_bytes(8, "little"))
            digest.update(content)
    return digest.hexdigest()[:16]
