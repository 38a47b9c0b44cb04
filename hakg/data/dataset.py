"""A dataset in numbered form: what every reader returns."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from hakg.support.arrays import Floats, Ints, Texts

USER, ITEM = 0, 1  # node types; each kind of attribute follows
TRAIN, VALIDATION, TEST = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Distinct, sorted triples in one direction, over nodes numbered users first, then items, then attributes."""

    heads: Ints
    relations: Ints
    tails: Ints
    relation_names: tuple[str, ...]
    node_types: Ints  # one per node, users and items included
    type_names: tuple[str, ...]  # starts with "user", "item"
    node_ids: Texts | None = None  # one per node, as the files spell it
    node_names: Texts | None = None  # one per node; "" where the files give none


@dataclass(frozen=True, eq=False)
class GivenSplit:
    """The split that a folder came with."""

    parts: Ints  # TRAIN, VALIDATION or TEST for each interaction
    negatives: sparse.csr_matrix | None = None  # users x items, sorted indices: fixed test negatives
    repeated: sparse.csr_matrix | None = None  # likewise: test pairs that the training part holds too, and keeps


@dataclass(frozen=True)
class Provenance:
    """What the data card says besides counts. It has no effect on any result."""

    source: str = ""
    terms: str = ""
    set_aside: dict[str, int] = field(default_factory=dict)  # rows merged or dropped, by reason
    assumed: tuple[str, ...] = ()  # a sentence for each choice that the files left open


@dataclass(frozen=True, eq=False)
class Dataset:
    """Distinct interactions sorted by user then item, both numbered by sorted id, and the knowledge graph."""

    name: str
    user_ids: Texts
    item_ids: Texts
    users: Ints
    items: Ints
    times: Ints | None  # dense ranks: only their order matters
    knowledge: Knowledge
    given_split: GivenSplit | None = None
    provenance: Provenance = field(default_factory=Provenance)
    seconds: Floats | None = None  # since the epoch, or the files' own numbers where those are mere counters
    ratings: Floats | None = None
    title: str = ""  # for figures

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @cached_property
    def digest(self) -> str:
        """A hash of everything that can change a result."""
        graph, given = self.knowledge, self.given_split
        names = [self.user_ids.tolist(), self.item_ids.tolist(), graph.relation_names, graph.type_names]
        arrays = [self.users, self.items, self.times, graph.heads, graph.relations, graph.tails, graph.node_types]
        if given is not None:
            arrays.append(given.parts)
            if given.negatives is not None:
                arrays += [given.negatives.indptr, given.negatives.indices]
            if given.repeated is not None:  # the None keeps these from passing for negatives
                arrays += [None, given.repeated.indptr, given.repeated.indices]
        digest = hashlib.sha256(json.dumps([names, [None if a is None else len(a) for a in arrays]]).encode())
        for array in arrays:
            if array is not None:
                digest.update(np.ascontiguousarray(array, "<i8").data)
        return digest.hexdigest()
