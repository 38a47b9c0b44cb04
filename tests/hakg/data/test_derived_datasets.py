from collections import Counter

import numpy as np
import pandas as pd
import pytest

from hakg.data.dataset import TEST
from hakg.data.derived import shuffled_graph, user_share, without_attributes
from hakg.data.frames import from_frames
from hakg.data.planted import private_directors
from hakg.support.errors import HakgError


def social(seed=0):
    """Twenty users and items, with links between every pair of types under two relations."""
    rng = np.random.default_rng(seed)
    log = {"user": np.arange(120) % 20, "item": rng.integers(20, size=120), "timestamp": rng.permutation(120)}
    log["rating"] = log["timestamp"] + 1
    triples = {end: rng.integers(20, size=500) for end in ("head", "tail")}
    triples |= {f"{end}_type": rng.choice(["user", "item", "tag"], 500) for end in ("head", "tail")}
    return from_frames(pd.DataFrame(log), pd.DataFrame(triples | {"relation": rng.choice(["a", "b"], 500)}))


def test_shares_are_nested_and_keep_their_users_data(pairs, facts, links):
    whole = social()
    small, large = user_share(whole, 0.25, seed=1), user_share(whole, 0.5, seed=1)
    assert (small.n_users, large.n_users) == (5, 10)
    assert set(small.user_ids) < set(large.user_ids) != set(user_share(whole, 0.5, seed=2).user_ids)
    assert user_share(whole, 1).digest == whole.digest
    timed = [(pair, time) for pair, time in zip(pairs(whole), whole.times, strict=True) if pair[0] in large.user_ids]
    assert list(zip(pairs(large), large.times, strict=True)) == timed
    assert (large.ratings == large.seconds + 1).all() and (np.argsort(large.seconds) == np.argsort(large.times)).all()
    assert set(links(large)) < set(links(whole)) and len(large.knowledge.node_names) == len(large.knowledge.node_types)
    gone = {f"user:{user}" for user in set(whole.user_ids) - set(large.user_ids)}
    assert facts(large) == [fact for fact in facts(whole) if not gone & set(fact.split())]


def test_a_share_carries_the_given_split(load, pairs):
    lines = {"train.rating": "{0}\t9\n", "test.rating": "{0}\t1{0}\n", "test.negative": "({0},1{0})\t2{0}\n"}
    share = user_share(load({f"x.{kind}": "".join(map(line.format, range(8))) for kind, line in lines.items()}), 0.5)
    assert pairs(share, TEST) == [(user, f"1{user}") for user in share.user_ids]
    assert share.item_ids[share.given_split.negatives.indices].tolist() == [f"2{user}" for user in share.user_ids]


def test_a_share_keeps_its_own_repeated_pairs(load):
    whole = load({"train.txt": "0 1 2\n1 1 2\n", "test.txt": "0 2 3\n1 3\n"})
    shares = {share.user_ids[0]: share.given_split for share in (user_share(whole, 0.5, seed) for seed in range(8))}
    assert shares["0"].repeated.toarray().tolist() == [[0, 1, 0]] and shares["1"].repeated is None


def test_planted_data_has_times_and_ids():
    dataset = private_directors(n_users=2, items_each=2)
    assert (dataset.seconds - dataset.seconds.min()).tolist() == [0, 86_400] * 2
    assert dataset.knowledge.node_ids[[1, 2, 7]].tolist() == ["u000001", "i000000", "director000001"]


@pytest.mark.parametrize("share", [0, -1, 1.5, float("nan")])
def test_a_share_out_of_range(share):
    with pytest.raises(HakgError, match="share of users"):
        user_share(social(), share)


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffle_keeps_degrees_and_adds_no_repeat_or_interaction(seed):
    dataset = social(seed)
    shuffled, types = shuffled_graph(dataset, seed), dataset.knowledge.node_types
    before, after = (
        list(zip(k.heads, k.relations, k.tails, strict=True)) for k in (dataset.knowledge, shuffled.knowledge)
    )

    def degrees(triples):
        return Counter((h, r, types[t]) for h, r, t in triples), Counter((types[h], r, t) for h, r, t in triples)

    assert degrees(after) == degrees(before)
    assert after == sorted(after)
    assert len({(r, frozenset((h, t))) for h, r, t in after}) == len(before)
    assert len(set(after) & set(before)) < 0.4 * len(before)
    interactions = {frozenset(pair) for pair in zip(dataset.users, dataset.n_users + dataset.items, strict=True)}
    assert not interactions & {frozenset((h, t)) for h, _, t in after}
    assert without_attributes(shuffled).digest == without_attributes(dataset).digest
    assert shuffled.digest == shuffled_graph(dataset, seed).digest != shuffled_graph(dataset, seed + 1).digest


def test_a_shuffle_leaves_planted_links_at_chance():
    dataset = private_directors()
    assert np.mean(shuffled_graph(dataset).knowledge.tails == dataset.knowledge.tails) < 0.02  # chance: 1 in 150


def test_without_attributes_is_the_log_alone(load):
    log = "user,item\nu,a\nv,b\n"
    bare = without_attributes(load(log, "head,relation,tail\na,genre,x\n"))
    assert bare.digest == load(log).digest == shuffled_graph(bare).digest
    assert bare.knowledge.node_ids.tolist() == ["u", "v", "a", "b"] and len(bare.knowledge.node_names) == 4
