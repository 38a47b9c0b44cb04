"""The rules for interactions and triples, whatever format they came in."""

import random

import pytest

from hakg.support.errors import HakgError

LOG = "user,item\n7,7\n7,8\n9,8\n"
TYPED = "head,relation,tail,head_type,tail_type\n"


def test_a_repeated_pair_counts_once_at_its_latest_time(load, pairs):
    dataset = load("user,item,timestamp\nu,a,1\nu,b,5\nu,a,9\nu,a,2\n")
    assert pairs(dataset) == [("u", "a"), ("u", "b")]
    assert dataset.times[0] > dataset.times[1]
    assert dataset.provenance.set_aside == {"repeated interactions merged": 2}


def test_user_7_item_7_and_attribute_7_are_three_nodes(load, facts):
    dataset = load(LOG, "head,relation,tail\n7,year,7\n8,Year,7\n")
    assert facts(dataset) == ["item:7 year year:#0", "item:8 year year:#0"]
    assert dataset.knowledge.node_types.tolist() == [0, 0, 1, 1, 2]


def test_an_actor_who_directs_is_one_node(load, facts):
    dataset = load(LOG, "head,relation,tail\n7,director,x\n7,actor,x\n8,actor,x\nx,born,Rome\ny,born,Rome\n")
    assert facts(dataset) == [
        "item:7 actor actor:#0",
        "item:7 director actor:#0",
        "item:8 actor actor:#0",
        "actor:#0 born born:#0",
        "born (head):#0 born born:#0",
    ]


def test_stated_types_reach_users_and_items(load, facts):
    dataset = load(LOG, TYPED + "7,friend,9,User,user\n7,sequel,8,item,item\n7,in,x,item,city\n8,in,x,,state\n")
    assert facts(dataset) == ["user:7 friend user:9", "item:7 in city:#0", "item:7 sequel item:8", "item:8 in state:#0"]


def test_a_blank_type_joins_the_same_stated_one(load, facts):
    dataset = load(LOG, TYPED + "7,genre,x,item,genre\n7,genre,x,item,\n8,user,y,item,\n")
    assert facts(dataset) == ["item:7 genre genre:#0", "item:8 user user (attribute):#0"]
    assert dataset.provenance.set_aside == {"repeated triples merged": 1}


def test_what_is_set_aside_is_counted(load, facts):
    rows = [
        *["7,friend,9,user,user", "9,friend,7,user,user", "7,friend,9,user,user"],
        *["7,knows,9,user,user", "9,knows,7,user,user"],
        *["7,by,x,item,person", "x,authored,7,person,item"],
        *["7,likes,8,user,item", "7,liked by,7,item,user", "9,likes,7,user,item"],
        *["404,by,y,item,person", "7,friend,404,user,user"],
    ]
    dataset = load(LOG, TYPED + "\n".join(rows))
    assert facts(dataset) == [
        "user:7 friend user:9",
        "user:7 knows user:9",
        "item:7 by person:#0",
    ]
    assert dataset.provenance.set_aside == {
        "triples naming a user or item with no interactions": 2,
        "repeated triples merged": 1,
        "triples between a user and an item": 3,
        "triples of a relation that is another's inverse": 1,
        "triples also listed the other way round": 2,
    }


@pytest.mark.parametrize(
    "triples", ["head,relation,tail\n07,genre,7\n", TYPED + "07,is,7,item,x\n7,knows,9,user,user\n"]
)
def test_a_graph_that_matches_no_item(load, triples):
    with pytest.raises(HakgError, match=r"triples.csv: the graph matches no item. .*'07'.*'7'"):
        load(LOG, triples)


def test_a_graph_of_friendships_alone(load, facts):
    assert facts(load(LOG, TYPED + "9,friend,7,user,user\n")) == ["user:9 friend user:7"]


@pytest.mark.parametrize("seed", range(25))
def test_row_order_has_no_effect_and_every_row_is_accounted_for(load, pairs, seed):
    rng = random.Random(seed)
    log = [(f"{rng.randrange(5)}", f"{rng.randrange(6)}", rng.randrange(9)) for _ in range(25)]
    types = ["user", "item", "", "a"]
    triples = [(rng.randrange(7), rng.choice("abc"), rng.randrange(7), *rng.choices(types, k=2)) for _ in range(60)]

    def shuffled(header, rows):
        return header + "".join(",".join(map(str, row)) + "\n" for row in rng.sample(rows, len(rows)))

    first, second = (load(shuffled("user,item,timestamp\n", log), shuffled(TYPED, triples)) for _ in range(2))
    assert first.digest == second.digest
    latest = {(user, item): time for user, item, time in sorted(log)}
    assert pairs(first) == sorted(latest)
    assert first.times.tolist() == [sorted(set(latest.values())).index(time) for time in latest.values()]
    graph = first.knowledge
    kept = list(zip(graph.heads, graph.relations, graph.tails, strict=True))
    assert kept == sorted(set(kept))
    assert len(latest) + len(kept) + sum(first.provenance.set_aside.values()) == len(log) + len(triples)


def test_the_graph_says_nothing_about_which_pairs_are_interactions(load, facts):
    wishes = TYPED + "7,in,x,item,city\n" + "".join(f"{u},wishes,{i},user,item\n" for u in "ab" for i in "78")
    graphs = [facts(load(f"user,item\na,{one}\nb,{other}\n", wishes)) for one, other in ("78", "87")]
    assert graphs[0] == graphs[1] == ["item:7 in city:#0"]
