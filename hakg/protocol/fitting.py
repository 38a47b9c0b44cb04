"""Fitting a model on a split."""

import hashlib
import random
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from hakg.protocol.digests import training_digest
from hakg.protocol.evaluation import validator
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender, Train, Validate, silent
from hakg.protocol.refitting import refit_by_replay, refit_for_its_best_epoch


def fit(
    model: Recommender,
    split: Split,
    seed: int = 0,
    device: str = "cpu",
    checkpoints: str | Path | None = None,
    progress: Progress = silent,
) -> None:
    """Train on the split's training part.

    Under `checkpoints`, each model, split, seed and choice of settings has a folder of its own, and resumes from it.
    """
    folder = None
    if checkpoints is not None:
        folder = Path(checkpoints) / _identity(model, split, seed)
        folder.mkdir(parents=True, exist_ok=True)
    fit_in_folder(model, split, seed, device, folder, progress)


def fit_in_folder(
    model: Recommender, split: Split, seed: int, device: str, folder: Path | None, progress: Progress
) -> None:
    """The caller vouches that the folder holds nothing but this very training."""

    def train(learner: Recommender, validate: Validate, kept: Path | None, with_validation: bool) -> None:
        # Adapters, and RecBole's classes, may draw from the global generators.
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        start, pairs = perf_counter(), split.seen["validation"] if with_validation else split.train
        # Copies, which a model may change in place.
        matrix, knowledge = deepcopy((pairs, replace(split.dataset.knowledge, node_names=None)))
        warm = np.sort(np.concatenate([*split.pools.values()][: 1 + with_validation])) if split.pools else None
        learner.fit(Train(matrix, knowledge, validate, seed, device, kept, progress, split.times_of(pairs), warm))
        if not learner.log.epochs:
            learner.log.seconds["fit"] = perf_counter() - start

    validate = validator(model.name, split)
    if not split.settings.refit:
        train(model, validate, folder, False)
    elif model.on_shared_loop:
        refit_for_its_best_epoch(model, train, validate, folder)
    else:
        refit_by_replay(model, train, validate)


def _identity(model: Recommender, split: Split, seed: int) -> str:
    files = [Path(getattr(sys.modules.get(each.__module__), "__file__", None) or "") for each in type(model).__mro__]
    code = [file.read_bytes() for file in files if file.is_file()]
    facts = model.name, type(model).__qualname__, code, model.settings.model_dump_json(), seed, training_digest(split)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
