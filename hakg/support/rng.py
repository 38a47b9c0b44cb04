"""A counter-based generator (SplitMix64) for compiled code: a draw depends on its key, never on the thread."""

import numpy as np
from numba import njit

STEP = np.uint64(0x9E3779B97F4A7C15)


@njit(inline="always")
def mix(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@njit(inline="always")
def keyed(state: np.uint64, key: int) -> np.uint64:
    """The start of the stream that `key` names within another stream."""
    return mix(mix(np.uint64(state) + STEP) + np.uint64(key))


@njit(inline="always")
def below(state: np.uint64, bound: int) -> int:
    """An integer in [0, bound), for a bound under 2**32. Add STEP to the state between draws."""
    return np.int64(((mix(state) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@njit(inline="always")
def uniform(state: np.uint64) -> np.float32:
    """A float in [0, 1). Add STEP to the state between draws."""
    return np.float32(np.int32(mix(state) >> np.uint64(40))) * np.float32(2.0**-24)


def seed_of(*keys: int) -> np.uint64:
    return np.random.SeedSequence(keys).generate_state(1, np.uint64)[0]
