"""Our RecBole adapters against stock RecBole, and the cost of every other model."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, seconds, set_up
from benchmarks.stock_recbole import SECONDS, Stock, write_atomic_files
from hakg import Scoring, evaluate, fit
from hakg.protocol.parts import Split
from hakg.support.threads import dedicate_process, thread_count, use_threads
from hakg.training.loop import Loop
from reproduce.adapter_files import load_class
from reproduce.execution.process import Process

_FOUR_NEGATIVES = {"distribution": "uniform", "sample_num": 4}
# Ours at its defaults, RecBole's name, the settings that make it the same model and batch, and the target.
PAIRS: list[tuple[str, str, dict[str, Any], float]] = [
    ("bprmf", "BPR", {}, 3.0),
    ("neumf", "NeuMF", {"train_neg_sample_args": _FOUR_NEGATIVES}, 1.5),
    ("cke", "CKE", {}, 3.0),
    ("kgat", "KGAT", {"layers": [64, 32, 16], "kg_reverse_r": True}, 3.0),
]
_ON_THEIR_OWN = (
    *("fmg", "mcrec", "han", "rkge", "kgrec", "lightkg", "lightgcn", "multvae"),
    *("mostpop", "itemknn", "rp3beta", "ease", "ials", "walkboost"),
)
_SCORED_USERS = 200


def recbole(split: Split) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        write_atomic_files(split, Path(scratch))
        for name, stock_name, settings, target in PAIRS:
            ours, theirs = alone(_our_times, name, split), alone(_stock_times, Path(scratch), stock_name, settings)
            yield Row(f"{_adapter(name).__class__.__name__} epoch", ours[0], "stock RecBole", theirs[0], target)
            if name == "bprmf":
                yield Row("Sampled evaluation, BPRMF", ours[1], "stock RecBole", theirs[1], 5.0)


def alone(measure: Callable[..., list[float]], *arguments: Any) -> list[float]:
    """Each side gets a new process: the heap that RecBole's loaders leave behind slows whatever runs next."""
    process = Process()
    try:
        return process.call(_prepared, thread_count(), measure, *arguments)
    finally:
        process.stop()


def _prepared(threads: int, measure: Callable[..., list[float]], *arguments: Any) -> list[float]:
    prepare_process(threads)
    return measure(*arguments)


def prepare_process(threads: int) -> None:
    warnings.simplefilter("ignore")  # stock RecBole's
    dedicate_process()
    use_threads(threads)


def _our_times(name: str, split: Split) -> list[float]:
    model = _adapter(name)
    epoch = epoch_seconds(set_up(model, split))
    evaluate(model, split, Scoring(users=1))
    return [epoch, seconds(evaluate, model, split)]


def _stock_times(folder: Path, name: str, settings: dict[str, Any]) -> list[float]:
    stock = Stock(folder, name, **settings)
    return [stock.epoch_seconds(), stock.evaluation_seconds() if name == "BPR" else 0.0]


def others(split: Split) -> Iterator[Row]:
    """Models with no stock version to compare with, at their default sizes."""
    for name in _ON_THEIR_OWN:
        model = _adapter(name)
        if model.on_shared_loop:
            work, spent = "epoch", epoch_seconds(set_up(model, split))
            remark = f"set-up {model.log.seconds['setup']:.1f} s; "
        else:
            work, spent = "fit", seconds(fit, model, split)
            remark = "with choosing its settings; " * bool(model.log.chosen)
        scoring = seconds(evaluate, model, split, Scoring(users=_SCORED_USERS))
        yield Row(
            f"{model.label or type(model).__name__} {work}",
            spent,
            remark=f"{remark}scoring {_SCORED_USERS} users {scoring:.2f} s",
        )


def _adapter(name: str) -> Any:
    return load_class(f"baselines/{name}.py")()


def epoch_seconds(loop: Loop, number: int = 1) -> float:
    """A long epoch is extrapolated from its first seconds, which counts its fixed costs more than once."""
    steps, settings = 2, loop.model.settings
    while True:
        loop.model.settings = settings.model_copy(update={"epoch_steps": steps})
        epoch = loop.epoch(number)
        spent = sum(epoch.seconds.values())
        if steps > 2 and (epoch.share == 1 or spent > SECONDS / 2):
            return spent / epoch.share
        steps = max(4, min(8 * steps, int(steps * SECONDS / spent)))
