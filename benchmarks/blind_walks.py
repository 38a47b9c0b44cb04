"""The paper's blind walks at their best: compiled, and each walk from a user serves all of that user's pairs."""

import numpy as np

from hakg.support.arrays import Ints
from hakg.support.compiled import kernel
from hakg.support.rng import STEP, below, keyed
from hakg.support.simd import at

_WALKERS = 64  # in lockstep, so that their cache misses overlap


@kernel(nogil=True)
def shared_blind_walks(indptr: Ints, tails: Ints, user: int, targets: Ints, paths: Ints, budget: int) -> int:
    """Fill `paths` (distinct target nodes x paths x links) with simple paths. Returns how many are still missing."""
    _, wanted, length = paths.shape
    row_of, found = np.full(len(indptr), -1, np.int32), np.zeros(len(targets), np.int64)
    row_of[targets] = np.arange(len(targets))
    nodes, links = np.full((length + 1, _WALKERS), user), np.empty((length, _WALKERS), np.int64)
    state, missing = keyed(np.uint64(user), 0), len(targets) * wanted
    for _ in range(budget // _WALKERS):
        for step in range(length):
            for walker in range(_WALKERS):
                state += STEP
                first = at(indptr, nodes[step, walker])
                links[step, walker] = first + below(state, at(indptr, nodes[step, walker] + 1) - first)
                nodes[step + 1, walker] = at(tails, links[step, walker])
            for walker in range(_WALKERS if step else 0):
                row = at(row_of, nodes[step + 1, walker])
                is_simple = row >= 0
                for later in range((step + 2) * is_simple):
                    for earlier in range(later):
                        is_simple &= nodes[earlier, walker] != nodes[later, walker]
                if is_simple:
                    paths[row, found[row], : step + 1] = links[: step + 1, walker]
                    found[row], missing = found[row] + 1, missing - 1
                    row_of[targets[row]] = row if found[row] < wanted else -1
        if not missing:
            break
    return missing
