"""A trained model's best items for some users, by original id and name, and the paths behind them."""

from collections.abc import Iterable
from difflib import get_close_matches
from math import isfinite
from typing import Any

import numpy as np

from hakg.data.dataset import ITEM, USER, Dataset
from hakg.data.graph import relation_names
from hakg.protocol.catalogue import best_items, in_blocks, score_catalogue
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender, silent
from hakg.support.arrays import Ints
from hakg.support.errors import HakgError

LONGEST_LIST = 1000
MOST_EXPLAINED = 100_000  # items in all


def recommend(
    model: Recommender, split: Split, users: Iterable[object] | None = None, top: int = 20, explain: bool = False
) -> list[dict[str, Any]]:
    """One {"user", "items"} for each of these original ids, or for everyone. What the model trained on is left out."""
    numbers = checked_users(split.dataset, users, top, explain)
    return described(split.dataset, numbers, shortlists(model, split, numbers, top, explain))


def checked_users(dataset: Dataset, users: Iterable[object] | None, top: int, explain: bool) -> Ints:
    """Their numbers."""
    known = {name: number for number, name in enumerate(dataset.user_ids)}
    wanted = known if users is None else [str(users)] if isinstance(users, str | int) else list(map(str, users))
    for user in wanted:
        if user not in known:
            close = get_close_matches(user, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Its users have ids such as {dataset.user_ids[0]!r}."
            raise HakgError(f"{dataset.name} has no user {user!r}. {hint}")
    if not 1 <= top <= LONGEST_LIST:
        raise HakgError(f"A list has from 1 to {LONGEST_LIST:,} items, not {top:,}.")
    if explain and len(wanted) * top > MOST_EXPLAINED:
        raise HakgError(
            f"At most {MOST_EXPLAINED:,} items are explained at once. Name some users, or shorten the lists."
        )
    return np.array([known[user] for user in wanted], np.int64)


def shortlists(
    model: Recommender, split: Split, users: Ints, top: int, explain: bool, progress: Progress = silent
) -> dict[str, Any]:
    """In the dataset's own numbers: "items", "scores" and perhaps "paths", each users x places. -1 is no item."""
    trained_on = split.seen["validation"] if split.settings.refit else split.train
    found: dict[str, Any] = {"items": [], "scores": []} | ({"paths": []} if explain else {})
    for block in in_blocks(users, split.dataset.n_items):
        progress("listing", len(found["items"]), len(users))
        scores, listed = score_catalogue(model, block, trained_on)
        items = best_items(scores, listed, top)
        found["items"] += items.tolist()
        found["scores"] += np.take_along_axis(scores, items, 1).tolist()
        if explain:
            found["paths"] += [
                [reasons(model, split, user, item) for item in own[own >= 0]]
                for user, own in zip(block, items, strict=True)
            ]
    return found


def reasons(model: Recommender, split: Split, user: int, item: int) -> list[list[Any]]:
    """[weight, nodes, relations] for each path, heaviest first."""
    given, graph = model.explain(int(user), int(item)), split.dataset.knowledge
    if given is None:
        raise HakgError(f"{model.name} gives no explanations. An adapter does so in its explain() method.")
    paths = [[float(weight), list(map(int, nodes)), list(map(int, relations))] for weight, nodes, relations in given]
    for _, nodes, relations in paths:
        is_known = set(relations) <= set(range(len(relation_names(graph)))) and all(
            0 <= node < len(graph.node_types) for node in nodes
        )
        if (
            nodes[:1] + nodes[-1:] != [user, split.dataset.n_users + item]
            or len(relations) != len(nodes) - 1
            or not is_known
        ):
            raise HakgError(
                f"{model.name}.explain() must give paths from the user's node to the item's, numbered as in "
                f"train.graph, with a relation for each link. It gave nodes {nodes} and relations {relations}."
            )
    return sorted(paths, key=lambda path: -path[0])


def described(dataset: Dataset, users: Ints, found: dict[str, Any]) -> list[dict[str, Any]]:
    ids, names, relations = dataset.item_ids.tolist(), dataset.knowledge.node_names, relation_names(dataset.knowledge)
    titles = [""] * len(ids) if names is None else names[dataset.n_users :].tolist()

    def path(weight: float, nodes: list[int], kinds: list[int]) -> dict[str, Any]:
        named = {
            "nodes": [node_name(dataset, node) for node in nodes],
            "relations": [relations[kind] for kind in kinds],
        }
        return {"weight": weight} | named | {"text": sentence(dataset, nodes, kinds)}

    def entry(row: int, place: int, item: int) -> dict[str, Any]:
        score = found["scores"][row][place]
        own = {"item": ids[item], "score": score if isfinite(score) else None}  # JSON has no infinity
        if titles[item]:
            own["name"] = titles[item]
        if "paths" in found:
            own["paths"] = [path(*each) for each in found["paths"][row][place]]
        return own

    return [
        {
            "user": dataset.user_ids[user],
            "items": [entry(row, place, item) for place, item in enumerate(items) if item >= 0],
        }
        for row, (user, items) in enumerate(zip(users, found["items"], strict=True))
    ]


def node_name(dataset: Dataset, node: int, with_type: bool = False) -> str:
    """Its name, or else its original id, which `with_type` reads "item 242"."""
    graph = dataset.knowledge
    if graph.node_names is not None and graph.node_names[node]:
        return str(graph.node_names[node])
    original = str(node if graph.node_ids is None else graph.node_ids[node])
    return f"{graph.type_names[graph.node_types[node]]} {original}" if with_type else original


def sentence(dataset: Dataset, nodes: list[int], relations: list[int]) -> str:
    """As in "you → Alien → director → Ridley Scott → Blade Runner". Going back by the same relation needs no word."""
    words, graph = ["you"], dataset.knowledge
    for node, relation, before in zip(nodes[1:], relations, [-1, *relations], strict=False):
        words += [relation_names(graph)[relation]] * (relation > 1 and relation != before ^ 1)
        words.append(node_name(dataset, node, graph.node_types[node] in (USER, ITEM)))
    return " → ".join(words)
