import random
from collections import Counter

import pytest

from hakg.data.dataset import TEST, TRAIN
from hakg.support.errors import HakgError

RATED = "user,item,rating,timestamp\n"


@pytest.mark.parametrize("seed", range(15))
def test_filters_against_brute_force(load, pairs, seed):
    rng = random.Random(seed)
    rows = [(f"u{rng.randrange(25)}", f"i{rng.randrange(25)}", rng.randint(1, 5), rng.randrange(3)) for _ in range(170)]
    rows += [(f"U{user}x", f"I{item}x", 5, 0) for user in range(4) for item in range(4)]  # so that something is left
    core, triples = (
        rng.randint(1, 4),
        "head,relation,tail,head_type\nI0x,r,x,item\n" + "".join(f"i{k},r,x,item\n" for k in range(25)),
    )

    def text(rows):
        return RATED + "".join(",".join(map(str, row)) + "\n" for row in rows)

    latest = {row[:2]: row for row in sorted(rows, key=lambda row: (row[3], row[2]))}
    kept = {pair for pair, row in latest.items() if row[2] >= 3}
    while True:
        degrees = Counter(node for pair in kept for node in pair)
        if not (short := {pair for pair in kept if min(degrees[node] for node in pair) < core}):
            break
        kept -= short
    dataset = load(text(rows), triples, min_rating=3, core=core)
    assert pairs(dataset) == sorted(kept)
    assert dataset.ratings.tolist() == [latest[pair][2] for pair in sorted(kept)]
    assert dataset.seconds.tolist() == [latest[pair][3] for pair in sorted(kept)]
    assert dataset.digest == load(text(latest[pair] for pair in kept), triples).digest
    counted = sum(count for reason, count in dataset.provenance.set_aside.items() if "triples" not in reason)
    assert len(kept) + counted == len(rows)


def test_a_chain_unravels_to_the_core(load, pairs):
    chain = "".join(f"u{k},i{k}\nu{k},i{k + 1}\n" for k in range(300))
    dataset = load("user,item\na,x\na,i0\nb,x\nb,i0\n" + chain, core=2)
    assert pairs(dataset) == [("a", "i0"), ("a", "x"), ("b", "i0"), ("b", "x")]
    assert dataset.provenance.set_aside == {"interactions outside the 2-core": 600}


def test_a_given_split_is_filtered_and_not_redrawn(load, pairs):
    train, test = "u,a,5,1\nu,b,1,1\nu,c,5,1\n", "u,a,1,2\nu,b,5,2\nu,c,5,2\nu,d,5,2\nu,e,1,2\n"
    dataset = load({"train.csv": RATED + train, "test.csv": RATED + test}, min_rating=4)
    assert (pairs(dataset, TRAIN), pairs(dataset, TEST)) == ([("u", "a"), ("u", "c")], [("u", "d")])
    assert dataset.given_split.repeated.toarray().tolist() == [[0, 1, 0]]


def test_given_negatives_go_once_a_filter_removes_anything(load):
    files = {"x.train.rating": "0 1 5\n0 2 2\n", "x.test.rating": "0 3 5\n", "x.test.negative": "(0,3) 8 9\n"}
    assert load(files, min_rating=1, core=1).digest == load(files).digest
    filtered = load(files, min_rating=3)
    assert filtered.given_split.negatives is None and filtered.item_ids.tolist() == ["1", "3"]
    assert filtered.provenance.set_aside["given negatives, which were drawn for the unfiltered data"] == 2


def test_decimal_commas_in_ratings(load):
    assert load("user;item;Stars\nu;a;4,5\nu;b;3\n").ratings.tolist() == [4.5, 3]


@pytest.mark.parametrize("rating", ["n/a", "", "NaN", "4,500"])
def test_unreadable_ratings_stop_only_a_filter(load, rating):
    log = f"user;item;rating\nu;a;4\nu;b;{rating}\n"
    assert load(log).ratings is None and "line 3" in load(log).provenance.assumed[0]
    with pytest.raises(HakgError, match=r"MIN_RATING needs ratings.*line 3"):
        load(log, min_rating=4)


@pytest.mark.parametrize(
    ("log", "filters", "message"),
    [
        ("user,item\nu,a\n", {"min_rating": 1}, "MIN_RATING needs ratings, and folder0 has none"),
        (RATED + "u,a,3,1\n", {"min_rating": 4}, "leaves nothing of folder0: its highest is 3"),
        (RATED + "u,a,3,1\n", {"core": 2}, "CORE=2 leaves nothing"),
        (RATED + "u,a,3,1\n", {"core": 0}, "CORE must be a whole number"),
        (RATED + "u,a,3,1\n", {"core": 1.5}, "CORE must be a whole number"),
        (RATED + "u,a,3,1\n", {"min_rating": float("nan")}, "MIN_RATING must be a number"),
    ],
)
def test_filters_that_cannot_apply(load, log, filters, message):
    with pytest.raises(HakgError, match=message):
        load(log, **filters)
