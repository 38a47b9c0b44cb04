"""A file as people save it gives the clean file's result, or a message with the file, line and cause."""

import gzip

import pytest

from hakg.data.loading import load_dataset
from hakg.data.reading import folders
from hakg.support.errors import HakgError

CLEAN = "user,item,timestamp\nann,Café 1,3\nann,b,1\nbob,b,2\n"
ROWS = CLEAN.partition("\n")[2]
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "rows of spaces": CLEAN.replace("\n", "\n  \n"),
    "padding": CLEAN.replace(",", " ,  "),
    "quotes": CLEAN.replace("Café 1", '"Café 1"').replace("user", '"user"'),
    "padded quotes": CLEAN.replace(",Café 1,", ', "Café 1" ,'),
    "title": 'Items, by "user"\nsep=,\n\n' + CLEAN,
    "header spellings": "User ID,movieId,TimeStamp\n" + ROWS,
    "spare separators": "user,item,timestamp\n" + ROWS.replace("\n", ",,\n"),
    "header repeated": CLEAN.replace("bob", "user,item,timestamp\nbob"),
    "other columns": 'note,timestamp,item,user,more\n"a,\nb",3,Café 1,ann,x\n,1,b,ann\n,2,b,bob,\n',
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "no-break space": CLEAN.replace(" ", "\xa0"),
}


def test_the_clean_file(load, pairs):
    dataset = load(CLEAN)
    assert pairs(dataset) == [("ann", "Café 1"), ("ann", "b"), ("bob", "b")]
    assert dataset.times.tolist() == [2, 0, 1]
    assert dataset.user_ids.dtype == object and type(dataset.item_ids[0]) is str


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_give_the_clean_result(load, way):
    dataset = load(SAVED[way])
    assert dataset.digest == load(CLEAN).digest
    assert dataset.provenance.set_aside == {}


def test_file_names_may_be_gzipped_tsv_in_any_case(load):
    assert load({"Interactions.TSV.gz": gzip.compress(SAVED["tabs"].encode())}).digest == load(CLEAN).digest


def test_ids_are_text(load):
    ids = ["007", "7", "7.5", "NA", "nan", "null"]
    dataset = load("user,item\n" + "".join(f"{i},{i}\n" for i in reversed(ids)))
    assert dataset.user_ids.tolist() == dataset.item_ids.tolist() == ids


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", " is empty"),
        ("user,item\n\n", " is empty below its header"),
        ("user,rating\n1,2\n", ", line 1: no 'item' column among 'user', 'rating'"),
        ("1,2\n3,4\n", ", line 1: no 'user' column"),
        ("user,item,date,time\n1,2,3,4\n", ", line 1: both 'date' and 'time'"),
        ("Title\nuser,item\n1,2\n\n3,\n", ", line 5: the item is missing"),
        ('user,item,note\n1,2,"a\nb"\n,4,c\n', ", line 4: the user is missing"),
        ("user,item\n1,2\n3,Good, Bad\n", ", line 3: 3 cells, but there are 2 columns"),
        ('user,item,note\n1,2,ok\n3,4,"oops\n5,6,ok\n', ", line 3: a quote is not closed"),
        ('user,item,note\n1,2,"one\n3,4,"two\n5,6,ok\n', ", line 2: a quote is not closed"),
        ('user,item,note\n1,2,"Big\n3,4,ok\n5,6,12"\n', ", line 2: a quote opens here and closes on line 4"),
        ("user,item\n1,2\n3,9.78E+12\n", ", line 3: the item '9.78E.12' has an exponent"),
        ("user,item\n1,2\n#N/A,3\n", ", line 3: the user '#N/A' stands for a missing value"),
        ("user,item,boughtOn\n1,2,2024-01-31\n", ": the column 'boughtOn' could be the timestamp"),
        ("user,item,t\n1,2,1700000000000\n", ": the column 't' could be the timestamp"),
        ("user,item,order_day\n1,2,3\n", ": the column 'order_day' could be the timestamp"),
        ("user,item,rating\n1,2,1700000000\n", ": the column 'rating' could be the timestamp"),
        ("user,item,bought\n1,2,1\n1,3,0\n", ": the column 'bought' could be the label"),
        ("user,item,is_click\n1,2,1\n", ": the column 'is_click' could be the label"),
        ("user,item\n1,2\n3,é\n".encode("latin-1"), ", line 3: this is not UTF-8"),
        ("user,item\n1,2\n".encode("utf-16-le"), ", line 1: there is a zero byte"),
    ],
)
def test_bad_files_name_the_line_and_cause(load, content, message):
    with pytest.raises(HakgError, match=f"interactions.csv{message}"):
        load(content)


@pytest.mark.parametrize("twin", ["7.0", "7.00", "\uff17"])
def test_one_number_in_two_spellings(load, twin):
    for files in (
        {"interactions.csv": f"user,item\nu,7\nv,{twin}\n"},
        {"x.inter": "user,item\nu,7\n", "x.link": f"item,entity\n{twin},e\n", "x.kg": "h,r,t\ne,r,x\n"},
        {"train.csv": "user,item\n7,a\n", "test.csv": f"user,item\n{twin},b\n"},
        {"interactions.csv": "user,item\nu,7\nu,8\n", "triples.csv": f"head,relation,tail\n8,r,x\n{twin},r,x\n"},
    ):
        with pytest.raises(HakgError, match=f"'7' and '{twin}' are one number in two spellings"):
            load(files)


def test_spellings_that_may_be_meant_as_one_are_noted(load):
    dataset = load("user,item\nAnn,1.0\nann,2.0\n", "head,relation,tail,head_type\n1.0,r,x,item\n2.0,r,x,item.\n")
    assert dataset.provenance.assumed == (
        "The users 'Ann' and 'ann' are kept apart (1 such).",
        "The items are written as floats, such as '1.0', and are kept so, as text.",
        "The types 'item' and 'item.' are kept apart (1 such).",
    )


def test_columns_that_could_be_neither_time_nor_label_are_left(load):
    assert (
        load("user,item,sentiment,candidate,count\nu,a,3,x,1\nu,b,0,y,1\n").digest == load("user,item\nu,a\nu,b").digest
    )


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", "-1"), ("TRUE", "False")])
def test_a_label_is_read(load, pairs, yes, no):
    assert pairs(load(f"user,item,Label\nu,a,{yes}\nu,b,{no}\n")) == [("u", "a")]


def test_a_cut_archive(load):
    with pytest.raises(HakgError, match="cannot be read"):
        load({"interactions.csv.gz": gzip.compress(CLEAN.encode())[:-12]})


def test_the_size_limit_applies_to_unpacked_bytes(load, zipped, monkeypatch):
    monkeypatch.setattr(folders, "MAX_BYTES", 1000)
    packed = {"gz": gzip.compress(CLEAN.encode() * 30), "zip": zipped({"a.csv": CLEAN * 30})}
    for folder in (CLEAN * 30, *({f"interactions.csv.{kind}": content} for kind, content in packed.items())):
        with pytest.raises(HakgError, match="past the limit"):
            load(folder)


def test_sources_that_are_not_datasets(load, tmp_path):
    with pytest.raises(HakgError, match=r"holds no dataset under names such as interactions\.csv"):
        load({"notes.txt": "hello"})
    with pytest.raises(HakgError, match=r"holds interactions\.tsv, which would not be read"):
        load({"interactions.csv": CLEAN, "interactions.tsv": CLEAN})
    with pytest.raises(HakgError, match="no 'user' column"):
        load_dataset(next(tmp_path.glob("*/notes.txt")))
    for source in ("ml-1ook", "", "x" * 5000):
        with pytest.raises(HakgError, match=r"neither a folder nor a file nor a dataset's name \(ml-100k"):
            load_dataset(source)
