"""Fitting a model on a split."""

import hashlib
import random
import sys
from copy import deepcopy
from pathlib import Path
from time import perf_counter

import numpy as np

from hakg.protocol.digests import training_digest
from hakg.protocol.evaluation import validator
from hakg.protocol.parts import Split
from hakg.protocol.recommender import Progress, Recommender, Train, silent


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
    # Adapters, and RecBole's classes, may draw from the global generators.
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    start = perf_counter()
    matrix, knowledge = deepcopy((split.train, split.dataset.knowledge))  # a model may change them in place
    model.fit(Train(matrix, knowledge, validator(model.name, split), seed, device, folder, progress))
    if not model.log.epochs:
        model.log.seconds["fit"] = perf_counter() - start


def _identity(model: Recommender, split: Split, seed: int) -> str:
    files = [Path(getattr(sys.modules.get(each.__module__), "__file__", None) or "") for each in type(model).__mro__]
    code = [file.read_bytes() for file in files if file.is_file()]
    facts = model.name, type(model).__qualname__, code, model.settings.model_dump_json(), seed, training_digest(split)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
