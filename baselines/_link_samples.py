"""Fixed-size samples of the triples that leave sets of entities, for all sets at once."""

import numpy as np

from hakg.support.arrays import Ints, offsets


def sample_links(heads: Ints, n_entities: int, starts: Ints, members: Ints, count: int) -> Ints:
    """Sets x count places in `heads`, or -1 for a set that heads no triple. Set k is members[starts[k]:starts[k + 1]].

    The draws are evenly spaced from a random start: each triple is as likely, and none repeats while others are left.
    """
    order = np.argsort(heads, kind="stable")
    indptr = offsets(heads[order], n_entities)
    before = np.append(0, np.diff(indptr)[members].cumsum())
    totals = np.diff(before[starts])
    linked = np.flatnonzero(totals)
    steps = np.arange(count) * totals[linked, None] + np.random.randint(totals[linked, None])
    draws = before[starts[linked], None] + steps // count
    member = np.searchsorted(before, draws, side="right") - 1
    places = np.full((len(totals), count), -1)
    places[linked] = order[indptr[members[member]] + draws - before[member]]
    return places
