"""The card by hand, and the published counts of the real datasets."""

import json
import subprocess
import sys

import pytest

from hakg.data.card import coverage, data_card
from hakg.data.loading import load_dataset
from hakg.protocol.splits import make_split

COUNTS = ("users", "items", "interactions", "triples")


def test_a_card_worked_by_hand(load):
    dataset = load("user,item\nu,a\nu,b\nu,c\nu,c\nv,d\n", "head,relation,tail\na,genre,x\nb,genre,x\nb,actor,y\n")
    card = json.loads(json.dumps(data_card(make_split(dataset))))
    assert card.pop("source").startswith("CSV files in") and card.pop("terms")
    assert card == {
        "name": "folder0",
        "users": 2,
        "items": 4,
        "interactions": 4,
        "density": 0.5,
        "triples": 3,
        "types": {"user": 2, "item": 4, "actor": 1, "genre": 1},
        "relations": {"actor": 1, "genre": 2},
        "items_with_links": 2,
        "items_with_links_share": 0.5,
        "test_users_without_training": 0,
        "test_items_without_training": 1,
        "assumed": "nothing",
        "set_aside": {"repeated interactions merged": 1},
        "users_evaluated": 1,
        "users_not_evaluated": 1,
        "users_short_of_negatives": 1,
        "train": 2,
        "validation": 1,
        "test": 1,
        "split": "leave-one-out, random hold-out (no times)",
    }


def test_coverage_counts_what_training_never_saw(load):
    parts = {"train": "u,a\nu,b\n", "valid": "u,c\nv,a\n", "test": "u,d\nv,b\nv,d\nw,c\n"}
    files = {f"{part}.csv": "user,item\n" + rows for part, rows in parts.items()}
    assert coverage(make_split(load(files | {"triples.csv": "head,relation,tail\na,genre,x\n"}))) == {
        "items_with_links_share": 0.25,
        "test_users_without_training": 2,
        "test_items_without_training": 2,
    }


def names(dataset):
    return dict(
        zip(dataset.knowledge.node_ids[dataset.n_users :], dataset.knowledge.node_names[dataset.n_users :], strict=True)
    )


def test_mi_1m_names_films_and_people(shared_data):
    dataset = load_dataset("mi-1m")
    assert (names(dataset)["2"], names(dataset)["Tom Hanks"]) == ("Jumanji", "Tom Hanks")
    assert dataset.ratings is None and dataset.digest.startswith("fff7d78d6301")


def test_ml_100k():
    dataset = load_dataset("ml-100k")
    assert dataset.digest.startswith("acc707f13b64")  # stored results depend on it
    assert names(dataset)["1"] == "Toy Story"
    assert (dataset.seconds.min(), (dataset.ratings == 5).sum()) == (874_724_710, 21_201)
    card = data_card(make_split(dataset))
    assert [card[key] for key in COUNTS] == [943, 1682, 100_000, 47_164]
    assert card["triples"] + sum(card["set_aside"].values()) == 91_631  # the rows of ml-100k.kg


@pytest.mark.parametrize(
    ("source", "counts", "others"),
    [
        ("mi-1m", [6040, 2983, 932_293, 22_386], {"split": "leave-one-out, latest item held out"}),
        ("last-fm", [4817, 12_492, 438_436, 219_084], {"split": "leave-one-out, latest item held out"}),
        (
            "yelp",
            [37_940, 11_516, 228_913, 42_702],
            {"users_evaluated": 16_488, "types": {"user": 37_940, "item": 11_516, "category": 510, "city": 60}},
        ),
        ("last-fm-2k", [1872, 3846, 21_173, 15_518], {"train": 17_350, "validation": 1907, "test": 1916}),
        ("book-crossing", [11_017, 9058, 24_644, 151_497], {"train": 18_751, "validation": 2164, "test": 3729}),
        ("formats/recbole-lastfm", [1872, 3846, 21_173, 15_518], {"validation": 1907, "test": 1916}),
        ("formats/kgat-amazon-book", [70_679, 24_915, 846_434, 0], {"test": 193_920}),
        ("formats/kgcn-music", [1872, 3846, 21_173, 15_518], {}),
        ("formats/kgat-ml-1m", [6040, 3654, 997_579, 51_156], {"items_with_links": 317}),
        ("formats/ncf-ml-1m", [6040, 3706, 1_000_209, 0], {"users_short_of_negatives": 156}),
    ],
)
def test_published_counts(shared_data, source, counts, others):
    card = data_card(make_split(load_dataset(shared_data / source if "/" in source else source)))
    assert [card[key] for key in COUNTS] == counts
    assert {key: card[key] for key in others} == others


def test_imports_stay_light():
    script = (
        "import sys, hakg.data.derived, hakg.data.card, hakg.data.planted, hakg.data.graph\n"
        "assert not {'pandas', 'pyarrow', 'hakg.data.reading'} & set(sys.modules)\n"
        "from hakg.data.loading import load_dataset\n"
        "load_dataset('ml-100k')\n"
        "assert not {'torch', 'numba', 'pooch', 'recbole'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
