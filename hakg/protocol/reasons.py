"""Asking a model for the paths behind a pair, and refusing any that cannot be shown."""

from math import isfinite
from typing import Any

from hakg.data.graph import relation_names
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Recommender
from hakg.support.errors import HakgError


def reasons(model: Recommender, split: Split, user: int, item: int) -> list[list[Any]]:
    """[weight, nodes, relations] for each path, heaviest first."""
    given, graph = model.explain(int(user), int(item)), split.dataset.knowledge
    if given is None:
        raise HakgError(f"{model.name} gives no explanations. An adapter does so in its explain() method.")
    try:
        paths: list[list[Any]] = [
            [float(weight), list(map(int, nodes)), list(map(int, relations))] for weight, nodes, relations in given
        ]
    except (TypeError, ValueError) as error:
        raise HakgError(
            f"{model.name}.explain() must give a list of hakg.Reason(weight, nodes, relations), in numbers: {error}"
        ) from None
    n_relations = len(relation_names(graph))
    for weight, nodes, relations in paths:
        if not (
            isfinite(weight)
            and nodes[:1] + nodes[-1:] == [user, split.dataset.n_users + item]
            and len(relations) == len(nodes) - 1
            and all(0 <= node < len(graph.node_types) for node in nodes)
            and all(0 <= relation < n_relations for relation in relations)
        ):
            raise HakgError(
                f"{model.name}.explain() must give paths from the user's node to the item's, numbered as in "
                "train.graph, with a finite weight and a relation for each link. "
                f"It gave weight {weight}, nodes {nodes} and relations {relations}."
            )
    return sorted(paths, key=lambda path: -path[0])
