"""Lists and paths in the data's own ids and names."""

from math import isfinite
from typing import Any

from hakg.data.dataset import ITEM, USER, Dataset
from hakg.data.graph import relation_names
from hakg.support.arrays import Ints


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
