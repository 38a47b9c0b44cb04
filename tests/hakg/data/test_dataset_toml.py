from pathlib import Path

import pytest

from hakg.data.dataset import TEST, TRAIN
from hakg.data.loading import load_dataset
from hakg.support.errors import HakgError

LOG = "user,item\n1,1\n1,2\n2,1\n"
LINKED = {
    "x.inter": LOG,
    "x.link": "item,entity\n1,e1\n2,e2\n",
    "x.kg": "head,relation,tail\ne1,genre,g\n1,lives_in,Rome\n1,friend,2\n2,saw,e2\n",
}


def test_a_folder_described_in_full(load, pairs, links):
    mapping = """
        title = "Shop"
        item_type = "Book"
        [types]
        friend = ["user", "user"]

        [interactions]
        file = "raw/orders.dat"
        separator = "<>"
        encoding = "latin-1"
        header = false
        user = 2
        item = 1
        rating = 3
        timestamp = 4

        [triples]
        file = "facts.csv"
        head = "From"
        relation = "link"
        tail = "to"
        head_type = "kind"

        [[attributes]]
        file = "books.tsv"
        item = "isbn"
        relations = { topic = "topics", year = "year" }
        split = " "
        missing = ["n/a"]

        [[attributes]]
        file = "friends.txt"
        header = false
        user = 1
        relations = { friend = 2 }

        [names]
        file = "books.tsv"
        item = "isbn"
    """
    dataset = load(
        {
            "dataset.toml": mapping,
            "raw/orders.dat": "a<>Zoë<>4<>1700000000\nb<>Al<>2<>1600000000\n".encode("latin-1"),
            "facts.csv": "to,from,link,kind\nx,a,by,book\n",
            "Books.TSV": "isbn\ttitle\ttopics\tyear\na\tOn Art\tart war\tN/A\nb\t\t\t1999\n",
            "friends.txt": "Al Zoë\n",
        }
    )
    assert (dataset.title, pairs(dataset)) == ("Shop", [("Al", "b"), ("Zoë", "a")])
    assert (dataset.ratings.tolist(), dataset.seconds.tolist()) == ([2, 4], [1.6e9, 1.7e9])
    assert links(dataset) == [
        "user:Al friend user:Zoë",
        "item:a by by:x",
        "item:a topic topic:art",
        "item:a topic topic:war",
        "item:b year year:1999",
    ]
    assert dataset.knowledge.node_names.tolist() == ["", "", "On Art", "", "", "", "", ""]


def test_users_in_a_graph_are_attributes_until_mapped(load, links):
    assumed = load(LINKED).provenance.assumed
    assert "the heads of 'friend', 'lives_in', 'saw' are attributes, though users have the same ids" in assumed[0]
    types = '[types]\nlives_in = ["user", "city"]\nfriend = ["user", "user"]\nsaw = ["user", "item"]'
    linked = {"dataset.toml": '[links]\nfile = "u.csv"\nuser = "u"', "u.csv": "u,entity\n1,1\n2,2\n"}
    for mapping, city in (({"dataset.toml": types}, "city"), (linked, "lives_in")):
        dataset = load(LINKED | mapping)
        assert links(dataset) == ["user:1 friend user:2", f"user:1 lives_in {city}:Rome", "item:1 genre genre:g"]
        assert dataset.provenance.set_aside == {"triples between a user and an item": 1}
        assert dataset.provenance.assumed == ()


def test_an_attribute_table_cannot_join_users_to_items(load, links):
    mapping = '[types]\nsaw = ["user", "item"]\n[attributes]\nfile = "u.csv"\nuser = "id"\nrelations = { saw = "saw" }'
    assert links(load({"interactions.csv": LOG, "u.csv": "id,saw\n2,2\n", "dataset.toml": mapping})) == []


@pytest.mark.parametrize(("shared", "tail"), [("true", "item:2"), ("false", "0:2")])
def test_attributes_may_be_numbered_apart_from_items(load, links, shared, tail):
    mapping = f'[triples]\nfile = "kg.txt"\nheader = ["head", "relation", "tail"]\nshared_ids = {shared}'
    assert links(load({"interactions.csv": LOG, "kg.txt": "1 0 2\n", "dataset.toml": mapping})) == [f"item:1 0 {tail}"]


@pytest.mark.parametrize(("quotes", "count"), [("false", 3), ("true", 1)])
def test_quotes_are_settled(load, quotes, count):
    mapping = f'[interactions]\nfile = "a.csv"\nquotes = {quotes}'
    assert load({"a.csv": 'user,item,note\n1,2,"Big\n3,4,ok\n5,6,12"\n', "dataset.toml": mapping}).n_users == count


def test_a_mapping_may_be_given_itself(folder_of):
    folder = folder_of(
        {"a.csv": "user,item,day\n1,2,3\n", "b.toml": '[interactions]\nfile = "a.csv"\ntimestamp = false'}
    )
    dataset = load_dataset(folder / "b.toml")
    assert (dataset.name, dataset.times) == (folder.name, None)


@pytest.fixture
def fill_in(folder_of):
    """Load a refused folder through the draft in its refusal, with these answers for the blanks in turn."""

    def fill_in(files, *answers, edit=("", "")):
        folder = folder_of(files)
        with pytest.raises(HakgError) as refusal:
            load_dataset(folder)
        first, *pieces = str(refusal.value).split("\n\n", 1)[1].replace(*edit).split('= "?"')
        text = first + "".join(f"= {answer}{piece}" for answer, piece in zip(answers, pieces, strict=True))
        (folder / "dataset.toml").write_text(text, "utf-8")
        return load_dataset(folder)

    return fill_in


def test_the_draft_for_unknown_files(fill_in, pairs, links):
    files = {"user_business.dat": "u1\tb1\t5\nu2\tb2\t3\n", "business_city.txt": "b1 7\n"}
    dataset = fill_in(files, 1, 2, "false", 3, 1, 2)
    assert pairs(dataset) == [("u1", "b1"), ("u2", "b2")] and links(dataset) == ["item:b1 genre genre:7"]
    assert dataset.ratings.tolist() == [5, 3]


def test_the_draft_for_a_split_under_other_names(fill_in, pairs):
    dataset = fill_in({"my_train.csv": "kunde;item\nu;a\n", "my_test.csv": "kunde;item\nu;b\n"}, '"kunde"', '"kunde"')
    assert (pairs(dataset, TRAIN), pairs(dataset, TEST)) == ([("u", "a")], [("u", "b")])


def test_the_draft_for_an_unread_graph(fill_in, links):
    files = {"train.txt": "0 0 1\n", "test.txt": "0 2\n", "kg.txt": "0 0 1\n", "relation_list.txt": "r 0\ns 1\n"}
    assert links(fill_in(files, 1, 2, 3, "false")) == ["item:0 0 0:1"]


def test_the_draft_for_doubtful_columns(fill_in):
    dataset = fill_in({"x.inter": "user\titem\tt_dat:float\tbought\nu\ta\t5\t1\nu\tb\t6\t0\n"}, '"t_dat"', "false")
    assert dataset.seconds.tolist() == [5, 6]
    assert fill_in({"interactions.csv": "user,item,date,time\nu,a,1,2\n"}, '"time"').seconds.tolist() == [2]


def test_the_draft_for_another_item_type(fill_in, links):
    files = {"interactions.csv": LOG, "triples.csv": "head,relation,tail,head_type\n1,by,x,Movie\n"}
    assert links(fill_in(files, edit=('item_type = "item"', 'item_type = "movie"'))) == ["item:1 by by:x"]


def test_the_draft_for_a_known_format_loses_nothing(load):
    movies = {"u.data": "1 5 4 20\n", "u.item": "5|A|||" + "|0|1" + "|0" * 17 + "\n"}
    ncf = {"x.train.rating": "0 1 5\n", "x.test.rating": "0 3 5\n", "x.test.negative": "(0,3) 8\n"}
    for files in (movies, ncf, LINKED, {"ratings_final.txt": "0 1 1\n0 2 0\n", "kg_final.txt": "1 0 5\n"}):
        with pytest.raises(HakgError) as refusal:
            load(files | {"z.csv": "user,item\nx,y\n"})
        text = str(refusal.value).split("\n\n", 1)[1].rpartition("[[")[0]
        assert load(files | {"dataset.toml": text}).digest == load(files).digest


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("title = ", "is not valid TOML"),
        ('[interactions]\nfile = "a.csv"\nseparator = "\\u0000"', "separator: String should match"),
        ('titel = "x"', "titel: there is no such key"),
        ('[interactions]\nfile = "a.csv"\nuser = "?"', 'line 3: fill in the "\\?"'),
        ('[interactions]\nfile = "a.csv"\nuser = 0', "user: a column is given by its name, or by its position"),
        ('[interactions]\nfile = "a.csv"\ntimestamp = true', "timestamp: a column is given by its name"),
        ('[interactions]\nfile = "a.csv"\ntimestamp = 0', "timestamp: a column is given by its name"),
        ('[interactions]\nfile = "a.csv"\nuser = 1\nitem = 2', "also state header = true or header = false"),
        ('[interactions]\nfile = "a.csv"\nuser = 1\nitem = 2\nheader = false', "line 1: this looks like a header"),
        ('[interactions]\nfile = "a.csv"\nuser = "item"\nitem = "item"', "must be different columns"),
        ('[interactions]\nfile = "a.csv"\nrating = "stars"', "no 'stars' column among 'user', 'item'"),
        ('[interactions]\nfile = "a.csv"\nencoding = "klingon"', "is no encoding of text"),
        ('[interactions]\nfile = "a.csv"\nencoding = "zlib"', "is no encoding of text"),
        ('[interactions]\nfile = "a.csv"\npart = "train"', "with train and test among them"),
        ('ignore = ["*"]\n[interactions]\nfile = "b.csv"', "There is no file .*b.csv"),
        ('[interactions]\nfile = "a.csv"\n[attributes]\nfile = "a.csv"', "state relations"),
        ('[interactions]\nfile = "a.csv"\n[negatives]\nfile = "a.csv"', "fixed negatives need a split"),
        (
            'types = { x = ["user", "user"] }\n[interactions]\nfile = "a.csv"\n'
            '[attributes]\nfile = "a.csv"\nrelations = { y = "user" }',
            "names the relation 'x', which no triple has",
        ),
    ],
)
def test_bad_mappings(load, mapping, message):
    with pytest.raises(HakgError, match=message):
        load({"a.csv": LOG, "dataset.toml": mapping})


def test_the_example_in_the_docs(load, links):
    manual = (Path(__file__).parents[3] / "docs" / "data.md").read_text("utf-8")
    files = {
        "dataset.toml": manual.split("```toml")[1].split("```")[0],
        "orders.dat": "u::a::4\nv::b::5\n",
        "books.item": "isbn:token\tgenres:token_seq\tyear:token\na\tart|war\t\n",
        "facts.csv": "from,relation,to\nu,friend,v\n",
        "raw_log.csv": LOG,
    }
    assert links(load(files)) == ["user:u friend user:v", "item:a genre genre:art", "item:a genre genre:war"]
