"""Numbering raw data by sorted id, so that the order of its rows has no effect."""

from collections import Counter

import numpy as np
from scipy import sparse

from hakg.data.dataset import TEST, TRAIN, VALIDATION, Dataset, GivenSplit, Provenance
from hakg.data.reading.ids import refuse_twins, spelling_notes
from hakg.data.reading.knowledge import build_knowledge
from hakg.data.reading.pairs import Filters, dense, in_core, last_rows
from hakg.data.reading.raw import Log, Negatives, Notes, RawData
from hakg.data.reading.text import Column, Mask, joined, numbered, places_in
from hakg.data.reading.times import Times
from hakg.support.arrays import Ints, binary_matrix
from hakg.support.errors import HakgError


def assemble(raw: RawData, name: str, filters: Filters, source: str = "", terms: str = "") -> Dataset:
    log, negatives, set_aside, assumed = raw.log, raw.negatives, raw.notes.set_aside, raw.notes.assumed
    if not len(log.users):
        raise HakgError(f"{source or name} holds no interactions.")
    users, user_ids = numbered(log.users)
    # An item that is only ever a given negative must still be ranked.
    items, item_ids = numbered(log.items if negatives is None else joined(log.items, negatives.items))
    for role, ids in (("user", user_ids), ("item", item_ids)):
        refuse_twins(ids, ids, source or name, role)
        assumed += spelling_notes(ids, role)
    if raw.triples is not None:
        assumed += spelling_notes(raw.triples.relations.unique(), "relation")
        assumed += spelling_notes(
            joined(raw.triples.head_types.unique(), raw.triples.tail_types.unique()).unique(), "type"
        )

    ranks = None if log.times is None else _ranks(log.times)
    # A pair that trains takes its time and rating from a training row, so that nothing held out reaches a model.
    precedence = [None if log.parts is None else log.parts == TRAIN, ranks, log.ratings]
    keys = users.astype(np.int64) * len(item_ids) + items[: len(users)]
    rows, pair_of_row = last_rows(keys, [values for values in precedence if values is not None])
    set_aside["repeated interactions merged"] += len(keys) - len(rows)
    del keys

    kept = _passing(log, rows, users[rows], items[rows], filters, name, raw.notes)
    users, items = users[rows[kept]], items[rows[kept]]
    if not kept.all():
        if negatives is not None:  # some would name items that are gone, and the lists left would be easier
            set_aside["given negatives, which were drawn for the unfiltered data"] += len(negatives.items)
            negatives = None
        (users, used_users), (items, used_items) = dense(users), dense(items)
        user_ids, item_ids = user_ids.take(used_users), item_ids.take(used_items)

    given, shape = None, (len(user_ids), len(item_ids))
    if log.parts is not None:
        parts, repeated = _parts(log, log.parts, pair_of_row, kept, filters, set_aside)
        interactions, tested = binary_matrix(users, items, shape), np.unique(users[parts == TEST])
        fixed = _fixed_negatives(negatives, user_ids, item_ids, interactions, tested, set_aside)
        given = GivenSplit(
            parts, fixed, binary_matrix(users[repeated], items[repeated], shape) if repeated.any() else None
        )

    knowledge = build_knowledge(raw.triples, user_ids, item_ids, raw.names, raw.shared_attributes_only, set_aside)
    rows = rows[kept]
    ratings = None if log.ratings is None else log.ratings[rows]
    if ratings is not None and filters.min_rating is None and (low := int((ratings <= 0).sum())):
        assumed.append(f"Any rating is an interaction, even the {low:,} of 0 or less; MIN_RATING can leave those out.")
    return Dataset(
        name,
        user_ids.to_numpy(zero_copy_only=False),
        item_ids.to_numpy(zero_copy_only=False),
        users,
        items,
        None if ranks is None else dense(ranks[rows])[0],
        knowledge,
        given,
        Provenance(
            source,
            terms,
            {reason: int(count) for reason, count in set_aside.items() if count},
            tuple(dict.fromkeys(assumed)),
        ),
        seconds=None if log.times is None else log.times.seconds[rows],
        ratings=ratings,
        title=raw.title,
    )


def _ranks(times: Times) -> Ints:
    """So that every spelling of the same times gives one digest."""
    ranks = np.unique(times.seconds, return_inverse=True)[1]
    if times.ticks is None:
        return ranks
    return np.unique(ranks * len(ranks) + np.unique(times.ticks, return_inverse=True)[1], return_inverse=True)[1]


def _passing(log: Log, rows: Ints, users: Ints, items: Ints, filters: Filters, name: str, notes: Notes) -> Mask:
    """Which of the distinct pairs pass MIN_RATING, and then CORE."""
    kept = np.ones(len(rows), bool)
    if filters.min_rating is not None:
        if log.ratings is None:
            causes = [note for note in notes.assumed if "ratings" in note]
            cause = " ".join(causes) or "A column of ratings is named 'rating', or stated in dataset.toml."
            raise HakgError(f"MIN_RATING needs ratings, and {name} has none. {cause}")
        kept = log.ratings[rows] >= filters.min_rating
        notes.set_aside[f"interactions rated below {filters.min_rating:g}"] += int((~kept).sum())
        if not kept.any():
            highest = log.ratings[rows].max()
            raise HakgError(f"MIN_RATING={filters.min_rating:g} leaves nothing of {name}: its highest is {highest:g}.")
    if filters.core is not None:
        inside = in_core(users[kept], items[kept], filters.core)
        notes.set_aside[f"interactions outside the {filters.core}-core"] += int((~inside).sum())
        if not inside.any():
            raise HakgError(f"CORE={filters.core} leaves nothing of {name}. Try a smaller one.")
        kept[kept] = inside
    return kept


def _parts(
    log: Log, row_parts: Ints, pair_of_row: Ints, kept: Mask, filters: Filters, set_aside: Counter[str]
) -> tuple[Ints, Mask]:
    """Each kept pair's part, and whether it is a test pair that training holds too."""
    holds = np.zeros((3, len(kept)), bool)  # parts x pairs
    counts = np.ones(len(row_parts), bool)
    if log.ratings is not None and filters.min_rating is not None:
        counts = log.ratings >= filters.min_rating
    holds[row_parts[counts], pair_of_row[counts]] = True
    train, validation, test = holds[:, kept]
    set_aside["test pairs that are also in training, kept there"] += int((train & test).sum())
    set_aside["validation pairs that are also in training, kept there"] += int((train & validation).sum())
    set_aside["validation pairs that are also in test, kept there"] += int((validation & test & ~train).sum())
    return np.select([train, test], [TRAIN, TEST], VALIDATION), train & test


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
