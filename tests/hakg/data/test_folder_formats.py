import pytest

from hakg.data.dataset import TEST, TRAIN, VALIDATION
from hakg.support.errors import HakgError

INTER = "user_id:token\titem_id:token\n"
KG = "head_id:token\trelation_id:token\ttail_id:token\n"
NCF = {"x.train.rating": "0\t1\t5\n0\t2\t4\n1\t1\t3\n", "x.test.rating": "0\t3\t5\t99\n1\t2\t1\t98\n"}


def test_recbole_items_that_share_an_entity_each_get_its_links(load, facts):
    links = "item_id:token\tentity_id:token\na\tm.1\nb\tm.1\nc\tm.2\n"
    graph = KG + "m.1\tgenre\tg\nm.2\tsequel\tm.1\n"
    dataset = load({"x.inter": INTER + "u\ta\nu\tb\nu\tc\nu\td\n", "x.link": links, "x.kg": graph})
    assert facts(dataset) == [
        "item:a genre genre:#0",
        "item:b genre genre:#0",
        "item:c sequel item:a",
        "item:c sequel item:b",
    ]
    assert dataset.n_items == 4 and dataset.given_split is None


def test_a_pair_in_two_parts_does_not_train(load, pairs):
    parts = {"train": "u\ta\nu\tb\nu\tc\n", "valid": "u\tb\n", "test": "u\tc\nu\tc\n"}
    dataset = load({f"x.{part}.inter": INTER + rows for part, rows in parts.items()})
    assert [pairs(dataset, part) for part in (TRAIN, VALIDATION, TEST)] == [[("u", "a")], [("u", "b")], [("u", "c")]]
    assert dataset.provenance.set_aside == {
        "repeated interactions merged": 3,
        "pairs in two parts of the split, kept in the later": 2,
    }


def test_kgat(load, pairs, facts):
    dataset = load({"train.txt": "0 1 2 \n\n1 2\n", "test.txt": "0 3\n1 \n", "kg_final.txt": "1 0 9\n9 1 1\n2 2 3\n"})
    assert pairs(dataset, TRAIN) == [("0", "1"), ("0", "2"), ("1", "2")]
    assert pairs(dataset, TEST) == [("0", "3")]
    assert facts(dataset) == ["item:1 0 0:#0", "item:2 2 item:3"]
    assert dataset.provenance.set_aside["lines with a user and no item"] == 1


@pytest.mark.parametrize(
    "ratings", ["0\t1\t1\n0\t2\t0\n", 'My log\nuser,item,label\n"0", 1, 1\r\n0,2,0', "0;1;1,0\n0;2;0,0"]
)
def test_kgcn_keeps_label_1(load, pairs, ratings):
    dataset = load({"ratings_final.txt": ratings})
    assert pairs(dataset) == [("0", "1")]
    assert dataset.provenance.set_aside == {"rows with label 0": 1}


def test_ncf_negatives_are_distinct_and_unseen(load):
    dataset = load(NCF | {"x.test.negative": "(0,3)\t3\t1\t8\t8\t9\n(1,2)\t3\n"})
    assert dataset.item_ids.tolist() == ["1", "2", "3", "8", "9"]
    assert dataset.given_split.negatives.toarray().tolist() == [[0, 0, 0, 1, 1], [0, 0, 1, 0, 0]]
    assert dataset.provenance.set_aside == {
        "repeated negatives merged": 1,
        "negatives that the user interacted with": 2,
    }


def test_movielens_releases_agree(load, facts):
    flags = "|0|1" + "|0" * 16 + "|1\n", "|1" + "|0" * 18 + "\n"
    releases = [
        {
            "u.data": "1\t5\t4\t20\n1\t6\t1\t10\n",
            "u.item": f"5|Été|1995||url{flags[0]}6|B|||{flags[1]}".encode("latin-1"),
        },
        {"ratings.dat": "1::5::4::20\n1::6::1::10\n", "movies.dat": "5::A: B::Action|Western\n6::B::\n7::C::War\n"},
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n1,5,4.0,20\n1,6,0.5,10\n",
            "movies.csv": 'movieId,title,genres\n5,"A, The",Action|Western\n6,B,(no genres listed)\n',
        },
    ]
    datasets = [load(files) for files in releases]
    assert len({dataset.digest for dataset in datasets}) == 1
    assert facts(datasets[0]) == ["item:5 genre genre:#0", "item:5 genre genre:#1"]
    assert datasets[0].times.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (NCF | {"x.test.negative": "(0,3)\t8\n"}, "x.test.negative has no usable negatives for 1 test user.*'1'"),
        (NCF | {"x.test.negative": "(0,3)\t8\n(1,2)\t1\t2\n"}, "no usable negatives"),
        (NCF | {"x.test.negative": "(0,3)\t8\n(1,3)\t8\n"}, "negative, line 2: '3' is not this user's item"),
        ({"train.txt": "0 1\n"}, "lacks test.txt"),
        ({"train.txt": "0 1\n1 x\n", "test.txt": "0 2"}, "train.txt, line 2: 'x' is not a number"),
        ({"train.txt": "u0 1 2\n1 2\n", "test.txt": "0 2"}, "train.txt, line 1: 'u0' is not a number"),
        ({"train.txt": "a b c\n", "test.txt": "0 2"}, "train.txt has no rows of numbers"),
        ({"train.txt": ";;\n", "test.txt": "0 2"}, "train.txt has no rows of numbers"),
        ({"train.txt": "0 1 5\n0 2 4\n", "test.txt": "0 3 5"}, "line 2: .* look like ratings"),
        ({"train.txt": "0\n", "test.txt": "0\n"}, "holds no interactions"),
        ({"ratings_final.txt": "0 1 1\n0 2 5\n"}, "line 2: the label '5' is neither 1 nor 0"),
        ({"ratings_final.txt": "0 1 1\n0 2 1\n0 3\n"}, "line 3: expected user, item, label, but found 2"),
        ({"ratings_final.txt": "0 1 1\n", "kg_final.txt": "5 0 6\n"}, "kg_final.txt: the graph matches no item"),
        ({"x.inter": INTER + "u\ta\n", "x.kg": KG + "a\tr\tb\n"}, r"lacks \*.link"),
        ({"ratings.dat": "1::5::4::20\n", "movies.dat": "\n5::A\n"}, "movies.dat, line 2: expected 3 fields"),
    ],
)
def test_bad_folders(load, files, message):
    with pytest.raises(HakgError, match=message):
        load(files)
