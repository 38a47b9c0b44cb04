import pytest

from hakg.data.dataset import TEST, TRAIN, VALIDATION
from hakg.data.loading import load_dataset
from hakg.support.errors import HakgError

INTER = "user_id:token\titem_id:token\n"
KG = "head_id:token\trelation_id:token\ttail_id:token\n"
LINKED = {"x.inter": INTER + "u\ta\n", "x.kg": KG + "e\tr\tg\n"}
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


def test_training_stays_as_given(load, pairs):
    parts = {"train": "u,a,1,1\nu,b,2,2\nu,c,3,3\n", "valid": "u,b,5,8\nu,d,5,8\n", "test": "u,c,5,9\nu,d,5,9\n"}
    files = {f"{part}.csv": "user,item,rating,time\n" + rows for part, rows in parts.items()}
    dataset = load(files)
    assert dataset.given_split.parts.tolist() == [TRAIN, TRAIN, TRAIN, TEST]
    assert dataset.seconds.tolist() == [1, 2, 3, 9] and dataset.ratings.tolist() == [1, 2, 3, 5]
    assert dataset.given_split.repeated.toarray().tolist() == [[0, 0, 1, 0]]
    assert dataset.provenance.set_aside == {
        "repeated interactions merged": 3,
        "test pairs that are also in training, kept there": 1,
        "validation pairs that are also in training, kept there": 1,
        "validation pairs that are also in test, kept there": 1,
    }
    distinct = load(files | {"test.csv": files["test.csv"].replace("u,c,5,9\n", "")})
    assert distinct.given_split.repeated is None and pairs(distinct) == pairs(dataset)
    assert distinct.digest != dataset.digest


@pytest.mark.parametrize(
    "names",
    [
        "x.train.inter x.validation.inter x.test.inter",
        "x.train.inter x.dev.inter x.test.inter",
        "x.part1.inter x.part2.inter x.part3.inter",
        "Train.csv val.tsv test.csv",
    ],
)
def test_names_of_parts(load, names):
    dataset = load({name: f"{INTER}u\t{item}\n" for name, item in zip(names.split(), "abc", strict=True)})
    assert dataset.given_split.parts.tolist() == [TRAIN, VALIDATION, TEST]


def test_ncf_test_files_may_hold_lists(load, pairs):
    dataset = load(NCF | {"x.test.rating": "0 3 4 5\n1 2\n"})
    assert pairs(dataset, TEST) == [("0", "3"), ("0", "4"), ("0", "5"), ("1", "2")]


def test_kgat_as_published(folder_of, zipped, links, monkeypatch):
    folder = folder_of(
        {
            "amazon-book/train.txt": "0 0 1\n",
            "amazon-book/test.txt": "0 2\n",
            "amazon-book/kg_final.txt.zip": zipped({"kg_final.txt": "1 0 3\n", "__MACOSX/._kg_final.txt": "x"}),
            "amazon-book/user_list.txt": "org_id remap_id\nA3R 0\n",
            "amazon-book/item_list.txt": "org_id remap_id freebase_id\r\n0553 0 m.1\r\n0393 1 m.2\r\n",
            "amazon-book/entity_list.txt": 'org_id remap_id\nm.1 0\n"Catch 22"@en 3\n',
            "amazon-book/relation_list.txt": "org_id remap_id\nname 0\n",
        }
    )
    monkeypatch.setattr("hakg.data.reading.named.cached_folder", lambda name: folder / name)
    named, own = load_dataset("amazon-book"), load_dataset(folder / "amazon-book")
    assert (named.name, own.name) == ("amazon-book", "amazon-book (folder)") and named.digest == own.digest
    assert links(named) == ["item:1 0 0:3"]
    assert named.knowledge.node_names.tolist() == ["A3R", "0553", "0393", "", '"Catch 22"@en']
    (folder / "amazon-book" / "kg_final.txt").write_text("1 0 3\n")
    assert load_dataset(folder / "amazon-book").provenance.assumed == (
        "Not read: kg_final.txt.zip, relation_list.txt.",
    )


def test_recbole_item_files_give_names_beside_a_graph(load):
    files = {"x.inter": INTER + "u\ta\n", "x.item": 'item_id:token\tmovie_title:token_seq\na\t"Up\n'}
    graph = {"x.kg": KG + "e\tr\tg\n", "x.link": "item_id:token\tentity_id:token\na\te\n"}
    assert load(files | graph).knowledge.node_names.tolist() == ["", '"Up', ""]
    with pytest.raises(HakgError, match=r"holds x\.item, which would not be read"):
        load(files)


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
    assert [dataset.knowledge.node_names[1] for dataset in datasets] == ["Été", "A: B", "A, The"]
    assert [dataset.ratings[0] for dataset in datasets] == [4, 4, 4]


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
        ({"ratings.dat": "1::5::4::20\n", "movies.dat": "\n5::A\n"}, "movies.dat, line 2: 2 cells, but there are 3"),
        (NCF | {"x.test.rating": "0 3 5 9\n1 2 5 9\n2 2 5\n"}, "line 3: expected user, item, rating, timestamp"),
        (LINKED | {"x.link": "item\tentity\na\tE\n"}, "x.link links nothing. It has entity ids such as 'E'"),
        (LINKED | {"x.link": "item\tentity\nA\te\n"}, "x.link links nothing. It has item ids such as 'A'"),
    ],
)
def test_bad_folders(load, files, message):
    with pytest.raises(HakgError, match=message):
        load(files)
