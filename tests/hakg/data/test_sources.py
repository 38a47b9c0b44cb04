"""Folders, zips and single files; and no file passed over in silence."""

import gzip

import pandas as pd
import pytest

from hakg.data.loading import load_dataset
from hakg.support.errors import HakgError

LOG, GRAPH = "user,item,timestamp\n1,7,30\n1,8,10\n2,7,20\n", "head,relation,tail\n7,genre,x\n"
FRAME = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "timestamp": [30, 10, 20]}, index=[4, 2, 9])


def test_every_container_gives_one_dataset(load, folder_of, zipped):
    clean = load(LOG, GRAPH).digest
    for name, content in {
        "interactions.parquet": FRAME.to_parquet(),
        "interactions.csv.zip": zipped({"deep/log.csv": LOG}),
        "ratings.csv": LOG,
    }.items():
        assert load({name: content, "triples.csv": GRAPH}).digest == clean
    inside = {"shop/interactions.csv": LOG, "shop/triples.csv.zip": zipped({"t": GRAPH}), "__MACOSX/._shop": "x"}
    dataset = load_dataset(folder_of({"shop.zip": zipped(inside)}) / "shop.zip")
    assert (dataset.name, dataset.digest) == ("shop", clean)


def test_a_single_file(load, folder_of, zipped):
    files = {
        "log.txt": LOG,
        "log.parquet": FRAME.to_parquet(),
        "log.csv.gz": gzip.compress(LOG.encode()),
        "log.zip": zipped({"any.csv": LOG, "README": "Hello"}),
    }
    folder = folder_of(files | {"yelp.csv": LOG, "u.data": "1 7 5 30\n1 8 5 10\n2 7 5 20\n"})
    names = dict.fromkeys(files, "log") | {"yelp.csv": "yelp (folder)", "u.data": "u"}
    for file, name in names.items():
        dataset = load_dataset(folder / file)
        assert (dataset.name, dataset.digest) == (name, load(LOG).digest)
        assert dataset.provenance.assumed[0].startswith("Only ")


def test_a_zip_is_never_unpacked(folder_of, zipped, tmp_path):
    archive = zipped({"interactions.csv": LOG, "triples.csv": GRAPH, "../escaped.csv": LOG})
    folder = folder_of({"shop.zip": archive})
    assert load_dataset(folder / "shop.zip").n_items == 2
    assert list(tmp_path.rglob("*")) == [folder, folder / "shop.zip"]


@pytest.mark.parametrize("name", ["a.zip", "a.csv.zip", "a.parquet", "a.csv.gz", "a.pkl", "a.xlsx"])
def test_files_that_are_not_what_they_claim(folder_of, name):
    with pytest.raises(HakgError, match=name):
        load_dataset(folder_of({name: b"PK\x80\x04\0 nonsense"}) / name)


def test_a_zipped_file_must_be_one_file(load, zipped):
    with pytest.raises(HakgError, match="holds 2 files, not one"):
        load({"interactions.csv.zip": zipped({"a.csv": LOG, "b.csv": LOG})})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kg.txt", "0 0 1\n1 0 1\n"),
        ("facts.txt", "a by x\nb by y\n"),
        ("business_city", "a\tRome\nb\tNew York\n"),
        ("test.csv", LOG),
        ("graph.pkl", b"\x80\x04"),
        ("more.zip", b"PK"),
        ("kg/edges.tsv", GRAPH),
    ],
)
def test_data_that_would_not_be_read_is_refused_by_name(load, name, content):
    files = {"interactions.csv": LOG, name: content}
    with pytest.raises(HakgError, match=f"holds {name}, which would not be read"):
        load(files)
    assert load(files | {"dataset.toml": f'ignore = ["{name}"]'}).digest == load(LOG).digest


def test_other_files_are_named_on_the_card(load):
    notes = "These are the orders of our shop, in one file.\nAsk Ann before you share them with anyone.\n"
    dataset = load({"interactions.csv": LOG, "README.txt": "1 2\n", "notes.txt": notes, "old/log.csv": LOG})
    assert dataset.provenance.assumed[0] == "Not read: notes.txt, old/."
