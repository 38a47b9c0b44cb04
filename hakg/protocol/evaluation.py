"""Ranking a model's held-out items in bounded memory."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from hakg.protocol.candidates import Candidates, sampled_candidates
from hakg.protocol.metrics import Ranks
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender, ScoreFunction, Validate, silent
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

    def validate(score: ScoreFunction, users: int | None = None) -> float:
        def rank(block: Ints) -> tuple[Ints, ...]:
            return _rank_candidates(name, score, candidates(block.astype(np.int64).tobytes()))

        blocks = _blocks(split.evaluated_users("validation", users), split.settings.negatives + 1)
        return _join(rank, blocks, listwise=False).mean(VALIDATION_METRIC)

    return validate


def evaluate(model: Recommender, split: Split, scoring: Scoring | None = None, progress: Progress = silent) -> Ranks:
    scoring = scoring or Scoring()
    if split.settings.refit and scoring.part == "validation":
        raise HakgError("A refitted model has trained on the validation part, so it cannot be scored on it.")

    def rank_sampled(block: Ints) -> tuple[Ints, ...]:
        return _rank_candidates(model.name, model.score, sampled_candidates(split, scoring.part, block))

    users, full = split.evaluated_users(scoring.part, scoring.users), scoring.ranking == "full"
    blocks = _blocks(users, split.dataset.n_items if full else split.settings.negatives + 1)
    ranks = _join(
        partial(_rank_catalogue, model, split, scoring.part) if full else rank_sampled, blocks, full, progress
    )
    if scoring.repeats == "left-out" or scoring.part != "test" or split.repeated is None:
        return ranks
    missed = split.repeated.nonzero()[0]
    return ranks.with_misses(missed if scoring.users is None else missed[np.isin(missed, users)])


def checked_scores(name: str, scores: object, shape: tuple[int, ...]) -> Floats:
    """A model's output as float64, or an error that names the model."""
    try:
        array = np.asarray(scores, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise HakgError(f"{name} must return its scores as a NumPy array of numbers: {error}") from None
    if array.shape != shape:
        raise HakgError(f"{name} returned scores of shape {array.shape}; one number per pair makes {shape}.")
    if np.isnan(array).any():
        raise HakgError(f"{name} returned NaN for {np.isnan(array).sum():,} of {array.size:,} pairs.")
    return array


def _blocks(users: Ints, pairs_per_user: int) -> list[Ints]:
    size = max(1, PAIRS_PER_CALL // pairs_per_user)
    return [users[first : first + size] for first in range(0, len(users), size)]


def _join(
    rank: Callable[[Ints], tuple[Ints, ...]], blocks: list[Ints], listwise: bool, progress: Progress = silent
) -> Ranks:
    ranked = []
    for done, block in enumerate(blocks):
        progress("scoring", done, len(blocks))
        ranked.append(rank(block))
    users, above, ties, competitors = (np.concatenate(column).astype(np.int32) for column in zip(*ranked, strict=True))
    return Ranks(users, above, ties, competitors, listwise)


def _rank_candidates(name: str, score: ScoreFunction, candidates: Candidates) -> tuple[Ints, ...]:
    users, held_out = candidates.users, candidates.held_out
    scores = checked_scores(name, score(users.copy(), candidates.items.copy()), users.shape)
    return _count_rivals(users, scores, held_out, ~held_out)


def _rank_catalogue(model: Recommender, split: Split, part: str, block: Ints) -> tuple[Ints, ...]:
    shape = len(block), split.dataset.n_items
    masked = split.train if part == "validation" else split.seen["validation"]
    unmasked = masked[block].toarray() == 0
    listed = (unmasked & np.isin(np.arange(shape[1]), split.pools[part]) if split.pools else unmasked).ravel()
    users = np.repeat(block, shape[1])
    table = model.score_all(block.copy())
    if table is None:
        scores: Floats = np.zeros(len(users))
        items = np.tile(np.arange(shape[1]), len(block))[listed]
        scores[listed] = checked_scores(model.name, model.score(users[listed], items), items.shape)
    else:
        scores = checked_scores(model.name, table, shape).ravel()
    return _count_rivals(users, scores, getattr(split, part)[block].toarray().ravel() > 0, listed)


@kernel(nogil=True)
def _count_rivals(users: Ints, scores: Floats, held_out: np.ndarray, rival: np.ndarray) -> tuple[Ints, ...]:
    """For each held-out pair: its user, and how many other rivals of that user are higher, equal and there."""
    targets = np.flatnonzero(held_out)
    counts = np.empty((3, len(targets)), np.int64)
    for row, target in enumerate(targets):
        own = slice(np.searchsorted(users, users[target]), np.searchsorted(users, users[target], side="right"))
        own_scores, own_rivals = scores[own], rival[own]
        above, ties, rivals = 0, 0, 0
        for k in range(len(own_scores)):
            above += own_rivals[k] & (own_scores[k] > scores[target])
            ties += own_rivals[k] & (own_scores[k] == scores[target])
            rivals += own_rivals[k]
        counts[0, row], counts[1, row], counts[2, row] = above, ties - rival[target], rivals - rival[target]
    return users[targets], counts[0], counts[1], counts[2]
