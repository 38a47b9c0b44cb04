"""The modern graph models against stock RecBole's, each under its own trainer."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from baselines.bridge.configuration import model_defaults
from baselines.kgin import KGIN
from benchmarks.measure import Row, set_up
from benchmarks.other_models import alone, epoch_seconds
from benchmarks.stock_recbole import Stock, write_atomic_files
from hakg.protocol.parts import Split
from reproduce.adapter_files import load_class

# Our name and RecBole's, then the epochs of each in one cycle of phases. RecBole counts KTUP's graph pass as one.
CYCLES = [
    ("kgcn", "KGCN", 1, 1),
    ("kgnnls", "KGNNLS", 1, 1),
    ("ripplenet", "RippleNet", 1, 1),
    ("cfkg", "CFKG", 1, 1),
    ("ktup", "KTUP", 1, 2),
    ("mkr", "MKR", 3, 3),
]


def bridged(split: Split) -> Iterator[Row]:
    with _stock_files(split) as folder:
        for name, stock_name, our_epochs, stock_epochs in CYCLES:
            model: Any = load_class(f"baselines/{name}.py")()
            same = {key: model.config()[key] for key in model_defaults(model.model)} | _loop_settings(model)
            ours, set_up_seconds = alone(_our_seconds, name, {}, split, our_epochs)
            (theirs,) = alone(_stock_seconds, folder, stock_name, same, stock_epochs)
            work, remark = f"{model.label or stock_name} epoch", f"set-up {set_up_seconds:.1f} s"
            yield Row(work, ours / our_epochs, "stock RecBole", theirs / our_epochs, 1.0, remark)


def kgin(split: Split) -> Iterator[Row]:
    """Both with RecBole's two layers, on the same triples and their inverses."""
    same = {"context_hops": 2, "kg_reverse_r": True} | _loop_settings(KGIN(layers=2))
    ours, _ = alone(_our_seconds, "kgin", {"layers": 2}, split, 1)
    with _stock_files(split) as folder:
        yield Row("KGIN epoch", ours, "stock RecBole", alone(_stock_seconds, folder, "KGIN", same, 1)[0], 3.0)


@contextmanager
def _stock_files(split: Split) -> Iterator[Path]:
    """Without the triples that touch a user. These models of ours skip them, so RecBole must not work on them."""
    graph = split.dataset.knowledge
    kept = (graph.heads >= split.dataset.n_users) & (graph.tails >= split.dataset.n_users)
    graph = replace(graph, heads=graph.heads[kept], relations=graph.relations[kept], tails=graph.tails[kept])
    with tempfile.TemporaryDirectory() as scratch:
        write_atomic_files(replace(split, dataset=replace(split.dataset, knowledge=graph)), Path(scratch))
        yield Path(scratch)


def _loop_settings(model: Any) -> dict[str, Any]:
    settings = model.settings
    return {
        "train_batch_size": settings.batch_size,
        "train_neg_sample_args": {"sample_num": settings.negatives},
        "learning_rate": settings.learning_rate,
        "weight_decay": model.weight_decay(),
    }


def _our_seconds(name: str, settings: dict[str, Any], split: Split, epochs: int) -> list[float]:
    model: Any = load_class(f"baselines/{name}.py")(**settings)
    loop = set_up(model, split)
    return [sum(epoch_seconds(loop, 1 + number) for number in range(epochs)), model.log.seconds["setup"]]


def _stock_seconds(folder: Path, name: str, settings: dict[str, Any], epochs: int) -> list[float]:
    stock = Stock(folder, name, **settings)
    return [sum(map(stock.epoch_seconds, range(epochs)))]
