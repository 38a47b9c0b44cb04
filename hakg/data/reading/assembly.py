"""Numbering raw data by sorted id, so that the order of its rows has no effect."""

from collections import Counter

import numpy as np
from scipy import sparse

from hakg.data.dataset import TEST, Dataset, GivenSplit, Provenance
from hakg.data.reading.knowledge import build_knowledge
from hakg.data.reading.raw import Negatives, RawData
from hakg.data.reading.text import Column, joined, numbered, places_in
from hakg.support.arrays import Ints, binary_matrix
from hakg.support.errors import HakgError


def assemble(raw: RawData, name: str, source: str = "", terms: str = "") -> Dataset:
    log, set_aside = raw.log, Counter(raw.set_aside)
    if not len(log.users):
        raise HakgError(f"{source or name} holds no interactions.")
    users, user_ids = numbered(log.users)
    # An item that is only ever a given negative must still be ranked.
    items, item_ids = numbered(log.items if raw.negatives is None else joined(log.items, raw.negatives.items))
    shape = len(user_ids), len(item_ids)

    keys = users.astype(np.int64) * shape[1] + items[: len(users)]
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    users, items = users[order[starts]], items[order[starts]]
    set_aside["repeated interactions merged"] += len(keys) - len(starts)
    interactions = binary_matrix(users, items, shape)

    times = given = None
    if log.times is not None:  # as ranks, so that every spelling of the same times gives one digest
        times = np.unique(np.maximum.reduceat(log.times[order], starts), return_inverse=True)[1]
    if log.parts is not None:
        earliest, parts = (extreme.reduceat(log.parts[order], starts) for extreme in (np.minimum, np.maximum))
        set_aside["pairs in two parts of the split, kept in the later"] += int((earliest != parts).sum())
        tested = np.unique(users[parts == TEST])
        fixed = _fixed_negatives(raw.negatives, user_ids, item_ids, interactions, tested, set_aside)
        given = GivenSplit(parts, fixed)

    knowledge = build_knowledge(raw.triples, user_ids, item_ids, raw.shared_attributes_only, set_aside)
    provenance = Provenance(source, terms, {reason: int(count) for reason, count in set_aside.items() if count})
    user_texts, item_texts = (ids.to_numpy(zero_copy_only=False) for ids in (user_ids, item_ids))
    return Dataset(name, user_texts, item_texts, users, items, times, knowledge, given, provenance)


def _fixed_negatives(
    negatives: Negatives | None,
    user_ids: Column,
    item_ids: Column,
    interactions: sparse.csr_matrix,
    tested: Ints,
    set_aside: Counter[str],
) -> sparse.csr_matrix | None:
    if negatives is None:
        return None
    users, items = places_in(negatives.users, user_ids), places_in(negatives.items, item_ids)
    wanted = np.isin(users, tested)
    listed = binary_matrix(users[wanted], items[wanted], interactions.shape)
    kept = (listed > interactions).astype(np.float32)
    kept.sort_indices()
    set_aside["negatives of users with no test item"] += int((~wanted).sum())
    set_aside["repeated negatives merged"] += int(wanted.sum()) - listed.nnz
    set_aside["negatives that the user interacted with"] += listed.nnz - kept.nnz
    unopposed = tested[kept.getnnz(axis=1)[tested] == 0]
    if len(unopposed):
        raise HakgError(
            f"{negatives.origin} has no usable negatives for {len(unopposed):,} test user(s), such as "
            f"{user_ids[unopposed[0]].as_py()!r}, whose test item would always rank first. "
            "Add them, or remove the file to have negatives drawn."
        )
    return kept
