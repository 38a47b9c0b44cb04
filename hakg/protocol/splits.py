"""Dividing interactions into training, validation and test, by ids and times and never by file order."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from hakg.data.dataset import TEST, TRAIN, VALIDATION, Dataset, GivenSplit
from hakg.protocol.parts import Split
from hakg.protocol.settings import SplitSettings
from hakg.support.arrays import Ints, Texts, binary_matrix, offsets
from hakg.support.errors import HakgError

VALIDATION_SHARE = 0.1  # of what is not tested
_LEFT_OUT = -1
_PARTS = {"train": TRAIN, "validation": VALIDATION, "test": TEST}


def make_split(dataset: Dataset, settings: SplitSettings | None = None) -> Split:
    settings, pools = settings or SplitSettings(), dict[str, Ints]()
    given, seed = dataset.given_split if settings.method == "auto" else None, settings.seed
    if given is not None:
        parts, words = _with_validation(dataset, given.parts, seed), _describe_given(given)
    elif settings.method == "ratio":
        parts, words = _by_ratio(dataset, settings.ratio, seed), f"random split, {settings.ratio * 100:g}% for training"
    elif settings.method == "temporal":
        parts, words = _by_time(dataset, settings)
    elif settings.method == "cold-items":
        by_item = _by_item(dataset, settings.ratio, seed)
        pools = {name: np.flatnonzero(by_item == part) for name, part in _PARTS.items()}
        parts, words = by_item[dataset.items], f"{len(pools['test']):,} new items, ranked against one another"
    else:
        held_out = "latest item held out" if dataset.times is not None else "random hold-out (no times)"
        parts, words = _leave_one_out(dataset, seed), f"leave-one-out, {held_out}"
    if settings.method in ("temporal", "cold-items") and not settings.new_users:
        is_new = ~np.isin(dataset.users, dataset.users[parts == TRAIN])
        count = len(np.unique(dataset.users[is_new & (parts == TEST)]))
        parts = np.where(is_new, _LEFT_OUT, parts)
        words += f", {count:,} test users with no training data left out" * bool(count)
    train, validation, test = (
        binary_matrix(dataset.users[parts == part], dataset.items[parts == part], (dataset.n_users, dataset.n_items))
        for part in _PARTS.values()
    )
    if not (train.nnz and validation.nnz and test.nnz):
        raise HakgError(
            f"{dataset.name} is too small to split ({words}): {train.nnz} interactions would train, "
            f"{validation.nnz} validate and {test.nnz} test. Some users need an item in each part."
        )
    words += ", refitted with the validation part" * settings.refit
    order = np.argsort(_id_hashes(dataset.user_ids, seed, "sample"))
    negatives, repeated = (given.negatives, given.repeated) if given else (None, None)
    return Split(dataset, settings, words, train, validation, test, order, negatives, repeated, pools)


def _describe_given(given: GivenSplit) -> str:
    own = "split" if given.negatives is None else "split and negatives"
    return f"the folder's own {own}" + ", validation drawn from its training part" * bool(VALIDATION not in given.parts)


def _by_time(dataset: Dataset, settings: SplitSettings) -> tuple[Ints, str]:
    """Whatever is at or after a cut is held out, so equal times stay on one side."""
    times = dataset.times if dataset.seconds is None else dataset.seconds
    if times is None:
        raise HakgError(f"{dataset.name} has no times, which a temporal split needs.")
    ordered = np.sort(times)
    cut = _seconds(settings.cut) if settings.cut else ordered[int(settings.ratio * len(times))]
    if not ordered[0] < cut <= ordered[-1]:
        span = f"{_moment(ordered[0])} to {_moment(ordered[-1])}"
        raise HakgError(f"A cut at {_moment(cut)} leaves one side of {dataset.name} empty. It runs from {span}.")
    before = np.searchsorted(ordered, cut)
    first_cut = ordered[int((1 - VALIDATION_SHARE) * before)]
    parts = np.select([times >= cut, times >= first_cut], [TEST, VALIDATION], TRAIN)
    return parts, f"cut in time at {_moment(cut)}, with {before / len(times):.0%} before it"


def _seconds(cut: str) -> float:
    """Eight digits are a date, as in 20240131."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(cut)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    with suppress(ValueError):
        return float(cut)
    raise HakgError(f"The cut {cut!r} cannot be read. Write it as 2024-01-31 or 2024-01-31T18:30.")


def _moment(seconds: float) -> str:
    if not 1e8 < seconds < 1e11:  # a counter
        return f"{seconds:g}"
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")


def _by_item(dataset: Dataset, ratio: float, seed: int) -> Ints:
    """Each item's part. One with no interaction stays in training, as it could only ever be a negative."""
    taken = np.unique(dataset.items)
    shuffled = taken[np.argsort(_id_hashes(dataset.item_ids[taken], seed, "cold"))]
    untested = round(ratio * len(taken))
    parts = np.full(dataset.n_items, TRAIN)
    parts[shuffled[round((1 - VALIDATION_SHARE) * untested) :]] = VALIDATION
    parts[shuffled[untested:]] = TEST
    return parts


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
    order = np.argsort(_pair_hashes(dataset, seed, "order")[rows])
    for key in (users,) if times is None else (times[rows], users):  # stable sorts, several times faster than lexsort
        order = order[np.sort(key[order].astype(np.int64) * len(rows) + np.arange(len(rows))) % len(rows)]
    starts = offsets(users, dataset.n_users)
    from_last = np.full(len(dataset.users), -1)
    from_last[rows[order]] = starts[users + 1] - 1 - np.arange(len(rows))
    return from_last, np.diff(starts)[dataset.users]


def _id_hashes(ids: Texts, seed: int, purpose: str) -> Ints:
    key = f"{purpose} {seed}".encode()
    return np.frombuffer(b"".join(hashlib.blake2b(i.encode(), digest_size=8, key=key).digest() for i in ids), "<u8")


def _pair_hashes(dataset: Dataset, seed: int, purpose: str) -> Ints:
    users = _id_hashes(dataset.user_ids, seed, f"user {purpose}")[dataset.users].astype(np.uint64)
    items = _id_hashes(dataset.item_ids, seed, f"item {purpose}")[dataset.items].astype(np.uint64)
    product = (users ^ items) * (users | np.uint64(1))
    return (product ^ (product >> np.uint64(32))) * (items | np.uint64(1))
