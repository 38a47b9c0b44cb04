"""Keeping a fitted model that has no checkpoints, where its attributes are arrays and plain values. Never a pickle."""

import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hakg.protocol.recommender import FitLog, Recommender
from hakg.support.atomic import write_atomically

FILE = "fitted.npz"
MOST_BYTES = 256 * 2**20
_SPARSE = {kind.__name__: kind for kind in (sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix, sparse.csc_array)}
_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, dict)}


def keep(model: Recommender, folder: Path, shape: tuple[int, int]) -> None:
    """A model that holds anything else, or more, is not kept, and is fitted again when it is next needed."""
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> Any:
        if type(value) in _SPARSE.values():
            return [type(value).__name__, encoded((value.data, value.indices, value.indptr)), value.shape]
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf":
            arrays[name := f"array {len(arrays)}"] = value
            return ["array", name]
        if type(value) in _CONTAINERS.values() and len(value) < 1000:
            return [type(value).__name__, [encoded(each) for each in (value.items() if type(value) is dict else value)]]
        if type(value) in (bool, int, float, str, type(None)):
            return ["plain", value]
        raise TypeError

    try:
        state = encoded({name: value for name, value in vars(model).items() if name not in ("settings", "log")})
        sample = _sample(model, shape)
    except Exception:  # if it cannot score, evaluation will say why
        return
    if sum(array.nbytes for array in arrays.values()) <= MOST_BYTES:
        text, content = json.dumps([state, asdict(model.log)]).encode(), io.BytesIO()
        np.savez(content, text=np.frombuffer(text, np.uint8), sample=sample, **arrays)
        write_atomically(folder / FILE, content.getvalue())


def restored(blank: Recommender, folder: Path, shape: tuple[int, int]) -> bool:
    """False unless it scores as it did, which it may not if its fit also set something outside it."""

    def decoded(kind: str, value: Any, *size: Any) -> Any:
        if kind in _SPARSE:
            return _SPARSE[kind](decoded(*value), tuple(size[0]))
        if kind in ("array", "plain"):
            return arrays[value][()] if kind == "array" else value
        return _CONTAINERS[kind](decoded(*each) for each in value)

    try:
        with np.load(folder / FILE, allow_pickle=False) as arrays:
            state, log = json.loads(arrays["text"].tobytes())
            vars(blank).update(decoded(*state), log=FitLog.from_dict(log))
            return np.array_equal(arrays["sample"], _sample(blank, shape))
    except Exception:  # none was kept, it is damaged, or the model fails without its fit
        return False


def _sample(model: Recommender, shape: tuple[int, int]) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.asarray(
        model.score(np.repeat(rng.integers(shape[0], size=16), 64), rng.integers(shape[1], size=1024)), float
    )
