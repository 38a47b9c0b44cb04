"""Finding links stored in both directions. The joint graph adds every inverse itself, so they would count twice.

`links` is 3 x triples: distinct heads, relations and tails.
"""

from collections.abc import Iterator

import numpy as np

from hakg.data.reading.text import Mask
from hakg.support.arrays import Ints, offsets

STORED_INVERSES = "triples of a relation that is another's inverse"


def stored_inverses(links: Ints, first_attribute: int) -> Mask:
    """Triples of a relation that is exactly another reversed. The one that leads from users and items stays."""
    unwanted = np.zeros(links.shape[1], bool)
    kept: set[bytes] = set()
    for rows, forward, backward in sorted(_by_relation(links), key=lambda r: -(links[0, r[0]] < first_attribute).sum()):
        pairs, reversed_pairs = np.sort(forward).tobytes(), np.sort(backward).tobytes()
        if reversed_pairs in kept and reversed_pairs != pairs:
            unwanted[rows] = True
        else:
            kept.add(pairs)
    return unwanted


def mirrored_links(links: Ints) -> Mask:
    """Of each pair of triples (a, r, b) and (b, r, a), the one with the higher head."""
    unwanted = np.zeros(links.shape[1], bool)
    for rows, forward, backward in _by_relation(links):
        unwanted[rows] = (forward > backward) & np.isin(backward, forward, assume_unique=True)
    return unwanted


def _by_relation(links: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Each relation's rows, and a key for each row's two ends, read forward and backward."""
    heads, relations, tails = links.astype(np.int64, copy=False)
    for rows in np.split(np.argsort(relations), offsets(relations, 0)[1:-1]):
        yield rows, heads[rows] << 32 | tails[rows], tails[rows] << 32 | heads[rows]
