"""WalkBoost's view of a pair: degrees, the chances of walks from the user to the item, and low-rank fits."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from baselines._neighbours import nearest_items
from baselines.ease import EASE
from baselines.ials import IALS
from hakg import Train
from hakg.support.arrays import Floats, Ints, binary_matrix
from hakg.support.compiled import kernel

Tables = dict[str, Any]  # arrays only, so that a fitted model can be stored
BANDS, NEIGHBOURS, EASE_ITEMS, RELATIONS = (8, 32, 128), 30, 4000, 6
_USERS_AT_ONCE = 64


def attribute_links(train: Train) -> list[sparse.csr_matrix]:
    """Items x shared attributes, for the relations that cover most items, and last for all relations together."""
    graph, by_relation = train.graph, []
    from_item = (graph.heads >= graph.n_users) & (graph.heads < graph.n_users + graph.n_items) & (graph.relations > 1)
    for relation in np.unique(graph.relations[from_item]):
        own = from_item & (graph.relations == relation)
        links = binary_matrix(graph.heads[own] - graph.n_users, graph.tails[own], (graph.n_items, graph.n_nodes))
        by_relation.append(links[:, links.getnnz(axis=0) > 1])
    by_relation = sorted((each for each in by_relation if each.nnz), key=lambda each: -np.count_nonzero(each.getnnz(1)))
    return by_relation[:RELATIONS] + ([sparse.hstack(by_relation, "csr")] if len(by_relation) > 1 else [])


def build_tables(train: Train, attributes: list[sparse.csr_matrix], with_factors: bool) -> Tables:
    matrix = train.matrix
    lengths, counts = (np.maximum(1, matrix.getnnz(axis=axis)).astype(np.float32) for axis in (1, 0))
    nearest = nearest_items(matrix, np.ones(len(lengths)), counts**-0.5, NEIGHBOURS)
    shares = [_scaled(links, 1 / np.maximum(1, links.getnnz(axis=1))) for links in attributes]
    return {
        "by_user": np.log1p([lengths, matrix @ counts / lengths]),
        "by_item": np.log1p([counts, matrix.T @ lengths / counts, *(each @ (each.T @ counts) for each in shares)]),
        "history": _scaled(matrix, 1 / lengths),
        "alike": _scaled(matrix, lengths**-0.5, counts**-0.125),
        "to_users": _scaled(matrix, None, counts**-0.5),
        "from_users": _scaled(matrix.T, counts**-0.5, 1 / lengths),
        "votes": _scaled(matrix.T, counts**-0.5),
        "nearest": [nearest, nearest.T.tocsr()],
        # The third divides by an attribute's share of all interactions, which gives its lift.
        "attributes": [
            (each.T.tocsr(), each, _scaled(each, None, counts.sum() / (each.T @ counts))) for each in shares
        ],
    } | (_fits(train, lengths, counts) if with_factors else {})


def _fits(train: Train, lengths: Floats, counts: Floats) -> Tables:
    matrix, normalised = train.matrix, _scaled(train.matrix, lengths**-0.5, counts**-0.25)
    _, strengths, right = randomized_svd(normalised, min(BANDS[-1], *matrix.shape), n_iter=4, random_state=train.seed)
    users, items = (
        normalised @ right.T * lengths[:, None] ** -0.5 / np.sqrt(strengths + 1e-6),
        right.T * np.sqrt(strengths + 1e-6),
    )
    factors = [(users[:, :band].copy(), items[:, :band].copy()) for band in BANDS]
    for size, l2 in ((12, 30.0), (64, 8 * float(lengths.mean()) ** 0.5)):
        (ials := IALS(factors=size, l2=l2, confidence=20, iterations=8)).fit(train)
        factors.append(ials.embeddings())
    popular = np.sort(np.argsort(-counts, kind="stable")[:EASE_ITEMS])
    (ease := EASE(l2=20 + 2 * matrix.nnz / len(popular))).fit(replace(train, matrix=matrix[:, popular]))
    norms = [[np.linalg.norm(side, axis=1) + 1e-6 for side in pair] for pair in factors]
    return {"factors": factors, "norms": norms, "popular": popular, "ease": ease.weights}


def features(tables: Tables, users: Ints, items: Ints, long_walks: bool) -> Iterator[tuple[Ints, Floats]]:
    """For a few users at a time: the places of their pairs, and features x pairs."""
    order = np.argsort(users, kind="stable")
    distinct, columns = np.unique(users[order], return_inverse=True)
    for first in range(0, len(distinct), _USERS_AT_ONCE):
        part = slice(*np.searchsorted(columns, [first, first + _USERS_AT_ONCE]))
        pairs = distinct[first : first + _USERS_AT_ONCE], columns[part] - first, items[order[part]]
        found = [*_walks(tables, *pairs, long_walks), *_degrees_and_fits(tables, *pairs)]
        yield order[part], np.array(found, np.float32)


def _walks(tables: Tables, block: Ints, columns: Ints, items: Ints, long_walks: bool) -> Iterator[Floats]:
    """A walk's mass is nodes x users. Its last step is taken only to the items that are asked for."""

    def onto_items(step: sparse.csr_matrix, mass: Floats) -> Floats:
        return _last_step(step.indptr, step.indices, step.data, mass, columns, items)

    def among_others(step: sparse.csr_matrix, start: Floats) -> Floats:
        mass = step @ start
        mass[block, np.arange(len(block))] = 0
        return mass

    history = tables["history"][block].T.toarray(order="C")
    at_users = among_others(tables["to_users"], history)
    yield onto_items(tables["from_users"], at_users)
    yield from (onto_items(nearest, history) for nearest in tables["nearest"])
    alike = _whole(among_others(tables["alike"], tables["alike"][block].T.toarray(order="C")))
    yield onto_items(tables["votes"], _whole(np.square(np.square(alike / (alike.max(0) + 1e-12)))))  # the closest users
    at_attributes = [there @ history for there, _, _ in tables["attributes"]]
    for mass, (_, back, lift) in zip(at_attributes, tables["attributes"], strict=True):
        yield from (onto_items(back, mass), onto_items(lift, mass))
    if long_walks:  # five links: by users twice, by users and then attributes, and the other way round
        at_items = _whole(tables["from_users"] @ at_users)
        yield onto_items(tables["from_users"], tables["to_users"] @ at_items)
        yield from (onto_items(lift, there @ at_items) for there, _, lift in tables["attributes"])
        for mass, (_, _, lift) in zip(at_attributes[-1:], tables["attributes"][-1:], strict=True):
            yield onto_items(tables["from_users"], tables["to_users"] @ _whole(lift @ mass))


def _degrees_and_fits(tables: Tables, block: Ints, columns: Ints, items: Ints) -> Iterator[Floats]:
    users = block[columns]
    yield from (*tables["by_user"][:, users], *tables["by_item"][:, items])
    yield tables["by_item"][0, items] - tables["by_user"][1, users]  # against the user's usual popularity
    if "factors" in tables:
        for (of_users, of_items), (user_norms, item_norms) in zip(tables["factors"], tables["norms"], strict=True):
            yield (dots := (of_users[block] @ of_items.T)[columns, items])
            yield dots / (user_norms[users] * item_norms[items])
        ease = np.zeros((len(block), tables["history"].shape[1]), np.float32)
        ease[:, tables["popular"]] = tables["history"][block][:, tables["popular"]].sign() @ tables["ease"]
        yield ease[columns, items]


def _whole(mass: Floats) -> Floats:
    return mass / (mass.sum(0) + 1e-12)


def _scaled(matrix: sparse.spmatrix, rows: Floats | None, columns: Floats | None = None) -> sparse.csr_matrix:
    scaled = matrix if rows is None else sparse.diags(rows) @ matrix
    return (scaled if columns is None else scaled @ sparse.diags(columns)).tocsr().astype(np.float32)


@kernel(nogil=True)
def _last_step(starts: Ints, nodes: Ints, chances: Floats, mass: Floats, columns: Ints, items: Ints) -> Floats:
    found = np.zeros(len(items), np.float32)
    for pair, item in enumerate(items):
        for link in range(starts[item], starts[item + 1]):
            found[pair] += chances[link] * mass[nodes[link], columns[pair]]
    return found
