"""Fixed-size samples of the triples that leave sets of entities, for all sets at once."""

import numpy as np

from hakg.support.arrays import Ints, offsets


def sample_links(heads: Ints, n_entities: int, starts: Ints, members: Ints, count: int) -> Ints:
    """Sets x count places in `heads`, or -1 for a set that heads no triple. Set k is members[starts[k]:starts[k + 1]].

    Each draw has its own stretch of a set's triples, so all are as likely, and none repeats while others are left.
    """
    order = np.lexsort((np.random.random(len(heads)), heads))
    indptr = offsets(heads[order], n_entities)
    before = np.append(0, np.diff(indptr)[members].cumsum())
    totals = np.diff(before[starts])
    linked = np.flatnonzero(totals)
    sizes = totals[linked, None]
    cuts = np.arange(count + 1) * sizes // count + np.random.randint(sizes)
    draws = before[starts[linked], None] + (cuts[:, :-1] + np.random.randint(np.diff(cuts).clip(1))) % sizes
    member = np.searchsorted(before, draws, side="right") - 1
    places = np.full((len(totals), count), -1)
    places[linked] = order[indptr[members[member]] + draws - before[member]]
    return places
