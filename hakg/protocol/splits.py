"""Dividing interactions into training, validation and test, by ids and times and never by file order."""

import hashlib

import numpy as np

from hakg.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from hakg.protocol.parts import Split
from hakg.protocol.settings import SplitSettings
from hakg.support.arrays import Ints, Texts, binary_matrix, offsets
from hakg.support.errors import HakgError

VALIDATION_SHARE = 0.1


def make_split(dataset: Dataset, settings: SplitSettings | None = None) -> Split:
    settings = settings or SplitSettings()
    given = dataset.given_split if settings.method == "auto" else None
    if given is not None:
        parts = _with_validation(dataset, given.parts, settings.seed)
    elif settings.method == "ratio":
        parts = _by_ratio(dataset, settings.ratio, settings.seed)
    else:
        parts = _leave_one_out(dataset, settings.seed)
    train, validation, test = (
        binary_matrix(dataset.users[parts == part], dataset.items[parts == part], (dataset.n_users, dataset.n_items))
        for part in (TRAIN, VALIDATION, TEST)
    )
    if not (train.nnz and validation.nnz and test.nnz):
        raise HakgError(
            f"{dataset.name} is too small to split ({describe_split(dataset, settings)}): {train.nnz} interactions "
            f"would train, {validation.nnz} validate and {test.nnz} test. Some users need three or more items."
        )
    order = np.argsort(_id_hashes(dataset.user_ids, settings.seed, "sample"))
    negatives = given.negatives if given else None
    return Split(dataset, settings, describe_split(dataset, settings), train, validation, test, order, negatives)


def describe_split(dataset: Dataset, settings: SplitSettings) -> str:
    """The split in words, for captions and data cards."""
    given = dataset.given_split
    if settings.method == "ratio":
        return f"random split, {settings.ratio * 100:g}% for training"
    if settings.method == "auto" and given is not None:
        own = "split" if given.negatives is None else "split and negatives"
        drawn = "" if (given.parts == VALIDATION).any() else ", validation drawn from its training part"
        return f"the folder's own {own}{drawn}"
    return "leave-one-out, " + ("latest item held out" if dataset.times is not None else "random hold-out (no times)")


def _leave_one_out(dataset: Dataset, seed: int) -> Ints:
    from_last, counts = _places_from_last(dataset, seed, dataset.times)
    return np.select([counts < 3, from_last == 0, from_last == 1], [TRAIN, TEST, VALIDATION], TRAIN)


def _by_ratio(dataset: Dataset, ratio: float, seed: int) -> Ints:
    from_last, counts = _places_from_last(dataset, seed, None)
    rounding = (_id_hashes(dataset.user_ids, seed, "rounding") / 2.0**64)[dataset.users]
    n_train = np.maximum(1, np.floor(ratio * counts + rounding))
    return _validate_on_a_share(dataset, np.where(from_last < counts - n_train, TEST, TRAIN), seed)


def _with_validation(dataset: Dataset, parts: Ints, seed: int) -> Ints:
    """A given split, with a validation part shaped like its test part if it has none."""
    if (parts == VALIDATION).any():
        return parts
    if np.bincount(dataset.users[parts == TEST], minlength=1).max() > 1:
        return _validate_on_a_share(dataset, parts, seed)
    from_last, counts = _places_from_last(dataset, seed, dataset.times, among=parts == TRAIN)
    return np.where((parts == TRAIN) & (from_last == 0) & (counts > 1), VALIDATION, parts)


def _validate_on_a_share(dataset: Dataset, parts: Ints, seed: int) -> Ints:
    training = parts == TRAIN
    from_last, counts = _places_from_last(dataset, seed, None, among=training)
    spare = np.flatnonzero(training & (from_last < counts - 1))  # every user keeps one training item
    drawn = spare[np.argsort(_pair_hashes(dataset, seed, "validation")[spare])]
    parts = parts.copy()
    parts[drawn[: max(1, round(VALIDATION_SHARE * training.sum()))]] = VALIDATION
    return parts


def _places_from_last(
    dataset: Dataset, seed: int, times: Ints | None, among: np.ndarray | None = None
) -> tuple[Ints, Ints]:
    """For each interaction: how many of its user's come after it, and how many its user has."""
    rows = np.arange(len(dataset.users)) if among is None else np.flatnonzero(among)
    users = dataset.users[rows]
    keys = [_pair_hashes(dataset, seed, "order")[rows], *([] if times is None else [times[rows]]), users]
    starts = offsets(users, dataset.n_users)
    from_last = np.full(len(dataset.users), -1)
    from_last[rows[np.lexsort(keys)]] = starts[users + 1] - 1 - np.arange(len(rows))
    return from_last, np.diff(starts)[dataset.users]


def _id_hashes(ids: Texts, seed: int, purpose: str) -> Ints:
    key = f"{purpose} {seed}".encode()
    return np.frombuffer(b"".join(hashlib.blake2b(i.encode(), digest_size=8, key=key).digest() for i in ids), "<u8")


def _pair_hashes(dataset: Dataset, seed: int, purpose: str) -> Ints:
    users = _id_hashes(dataset.user_ids, seed, f"user {purpose}")[dataset.users].astype(np.uint64)
    items = _id_hashes(dataset.item_ids, seed, f"item {purpose}")[dataset.items].astype(np.uint64)
    product = (users ^ items) * (users | np.uint64(1))
    return (product ^ (product >> np.uint64(32))) * (items | np.uint64(1))
