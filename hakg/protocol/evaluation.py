"""Ranking a model's held-out items in bounded memory."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from hakg.protocol.candidates import Candidates, sampled_candidates
from hakg.protocol.catalogue import best_items, score_catalogue
from hakg.protocol.metrics import Ranks
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender, ScoreFunction, Validate, checked_scores, silent
from hakg.protocol.settings import Scoring
from hakg.support.arrays import Floats, Ints
from hakg.support.compiled import kernel
from hakg.support.errors import HakgError

PAIRS_PER_CALL = 2_000_000
VALIDATION_METRIC = "ndcg@10"


def validator(name: str, split: Split) -> Validate:
    """What a model is given as `train.validate`."""

    @lru_cache(maxsize=1)
    def candidates(users: bytes) -> Candidates:
        return sampled_candidates(split, "validation", np.frombuffer(users, np.int64).copy())

    def validate(score: ScoreFunction | Recommender, users: int | None = None) -> float:
        if isinstance(score, Recommender):
            blocks = in_blocks(split.evaluated_users("validation", users), split.dataset.n_items)
            return _join(partial(_rank_catalogue, score, split, "validation", 0), blocks, True).mean(VALIDATION_METRIC)

        def rank(block: Ints) -> tuple[Ints, ...]:
            return _rank_candidates(name, score, candidates(block.astype(np.int64).tobytes()))

        blocks = in_blocks(split.evaluated_users("validation", users), split.settings.negatives + 1)
        return _join(rank, blocks, listwise=False).mean(VALIDATION_METRIC)

    return validate


def evaluate(
    model: Recommender, split: Split, scoring: Scoring | None = None, progress: Progress = silent, top: int = 0
) -> Ranks:
    """Under full ranking, the result also lists each user's `top` best items."""
    scoring = scoring or Scoring()
    if split.settings.refit and scoring.part == "validation":
        raise HakgError("A refitted model has trained on the validation part, so it cannot be scored on it.")

    def rank_sampled(block: Ints) -> tuple[Ints, ...]:
        return _rank_candidates(model.name, model.score, sampled_candidates(split, scoring.part, block))

    users, full = split.evaluated_users(scoring.part, scoring.users), scoring.ranking == "full"
    blocks = in_blocks(users, split.dataset.n_items if full else split.settings.negatives + 1)
    ranks = _join(
        partial(_rank_catalogue, model, split, scoring.part, top) if full else rank_sampled, blocks, full, progress
    )
    if scoring.repeats == "left-out" or scoring.part != "test" or split.repeated is None:
        return ranks
    missed = split.repeated.nonzero()[0]
    return ranks.with_misses(missed if scoring.users is None else missed[np.isin(missed, users)])


def in_blocks(users: Ints, pairs_per_user: int) -> list[Ints]:
    size = max(1, PAIRS_PER_CALL // pairs_per_user)
    return [users[first : first + size] for first in range(0, len(users), size)]


def _join(
    rank: Callable[[Ints], tuple[Ints, ...]], blocks: list[Ints], listwise: bool, progress: Progress = silent
) -> Ranks:
    ranked = []
    for done, block in enumerate(blocks):
        progress("scoring", done, len(blocks))
        ranked.append(rank(block))
    users, above, ties, rivals, *lists = (np.concatenate(each).astype(np.int32) for each in zip(*ranked, strict=True))
    return Ranks(users, above, ties, rivals, listwise, *lists)


def _rank_candidates(name: str, score: ScoreFunction, candidates: Candidates) -> tuple[Ints, ...]:
    users, held_out = candidates.users, candidates.held_out
    scores = checked_scores(name, score(users.copy(), candidates.items.copy()), users.shape)
    targets = np.flatnonzero(held_out)
    owners = users[targets]
    spans = np.searchsorted(users, owners), np.searchsorted(users, owners, "right")
    return owners, *_count_rivals(scores, ~held_out, targets, *spans)


def _rank_catalogue(model: Recommender, split: Split, part: str, top: int, block: Ints) -> tuple[Ints, ...]:
    known = split.train if part == "validation" else split.seen["validation"]
    scores, listed = score_catalogue(model, block, known, split.pools.get(part))
    rows, items = getattr(split, part)[block].nonzero()
    starts = rows.astype(np.int64) * scores.shape[1]
    counts = _count_rivals(scores.ravel(), listed.ravel(), starts + items, starts, starts + scores.shape[1])
    return block[rows], *counts, *([best_items(scores, listed, top)] if top else [])


@kernel(nogil=True)
def _count_rivals(scores: Floats, rival: np.ndarray, targets: Ints, firsts: Ints, lasts: Ints) -> Ints:
    """For each target: how many other rivals in its user's span are higher, equal and there."""
    counts = np.empty((3, len(targets)), np.int64)
    for row, target in enumerate(targets):
        own_scores, own_rivals = scores[firsts[row] : lasts[row]], rival[firsts[row] : lasts[row]]
        above, ties, rivals = 0, 0, 0
        for k in range(len(own_scores)):
            above += own_rivals[k] & (own_scores[k] > scores[target])
            ties += own_rivals[k] & (own_scores[k] == scores[target])
            rivals += own_rivals[k]
        counts[0, row], counts[1, row], counts[2, row] = above, ties - rival[target], rivals - rival[target]
    return counts
