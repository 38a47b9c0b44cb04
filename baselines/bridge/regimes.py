"""How RecBole's trainers and loaders treat a class, and which classes the shared loop cannot train."""

from typing import Any, Literal, NamedTuple

from recbole.utils import InputType, ModelType

from baselines.bridge.configuration import lineage, trainer_keys

_REFUSED = {
    "NCL": "its trainer clusters the embeddings with faiss between epochs",
    "RaCT": "it trains in three runs that pass pickled weights to each other",
    "Random": "its scores are noise, and no function of the pair",
    "RecVAE": "its trainer alternates two optimisers, for the encoder and the decoder",
}


class Phases(NamedTuple):
    """After the first pass over the interactions, and then after every `interval`, `passes` over the triples."""

    interval: int
    passes: int


def objective(model: Any) -> Literal["ranking", "pointwise", "rows"]:
    if {"AutoEncoderMixin", "ENMF"} & set(lineage(model)):
        return "rows"
    return "ranking" if model.input_type == InputType.PAIRWISE else "pointwise"


def graph_phases(model: Any, config: dict[str, Any]) -> Phases | None:
    """None where a batch of triples joins each step instead."""
    if "KGAT" in lineage(model):
        return Phases(1, 1)
    if "MKR" in lineage(model):
        return Phases(config["kge_interval"], 1)
    steps: list[Any] = [config.get("train_rec_step"), config.get("train_kg_step")]
    return None if None in steps else Phases(*steps)


def class_obstacle(model: Any, settings: set[str]) -> str:
    """Why the class cannot train here under any values of these settings, or nothing."""
    if getattr(model, "type", None) not in (ModelType.GENERAL, ModelType.TRADITIONAL, ModelType.KNOWLEDGE):
        return "it is not one of RecBole's general or knowledge-aware recommenders"
    if reasons := [_REFUSED[name] for name in lineage(model) if name in _REFUSED]:
        return reasons[0]
    paired = getattr(model, "input_type", None) in (InputType.PAIRWISE, InputType.POINTWISE)
    if not paired and "AutoEncoderMixin" not in lineage(model):
        return "its input_type is neither PAIRWISE nor POINTWISE"
    if ignored := sorted(settings & trainer_keys()):
        return f"{ignored[0]} is a setting of RecBole's trainer, whose place the shared loop and its settings take"
    return ""


def phase_obstacle(model: Any, phases: Phases | None) -> str:
    """Why the graph loss would not train, or nothing."""
    has_loss = hasattr(model, "calculate_kg_loss")
    if phases and not (has_loss and min(phases) >= 1):
        return "graph phases need a calculate_kg_loss, and lengths of at least one pass"
    if has_loss and not phases and "calculate_kg_loss" not in model.calculate_loss.__code__.co_names:
        return "nothing calls its calculate_kg_loss: declare train_rec_step and train_kg_step in Settings"
    return ""
