import pandas as pd
import pytest

from hakg.data.frames import from_frames
from hakg.support.errors import HakgError

DAYS = pd.to_datetime(["2024-03-01", "2024-01-02", "2024-02-01"])
FRAME = pd.DataFrame({"userId": [1, 1, 20], "item_id": [7, 10, 7], "timestamp": [3, 1, 2]}, index=[5, 5, 2])
TRIPLES = pd.DataFrame({"head": [7.0, 10.0], "relation": "year", "tail": [1999, "x"], "tail_type": [None, "era"]})


@pytest.mark.parametrize(
    "frame",
    [
        *(FRAME.astype(kind) for kind in (int, float, "float32", "Int64", "Float64", str, object, "category")),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        *(
            FRAME.assign(timestamp=times)
            for times in (DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.date, DAYS.astype(str))
        ),
        FRAME.assign(timestamp=[3.0, 1.125, 2.0]),
        FRAME.reset_index(drop=True).reindex(range(5)),
        pd.concat([FRAME[:1].astype(str), FRAME[1:].astype(str)]),  # several Arrow chunks
        FRAME.set_index(["userId", "item_id"]),
    ],
)
def test_frames_give_the_same_dataset_as_files(load, frame):
    triples = "head,relation,tail,tail_type\n7,year,1999,\n10,year,x,era\n"
    assert from_frames(frame, TRIPLES).digest == load("user,item,timestamp\n1,7,3\n1,10,1\n20,7,2\n", triples).digest


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="item_id"), "interactions frame: no 'item' column"),
        (FRAME.assign(item_id=[7, None, 7]), "row 1: the item is missing"),
        (FRAME.assign(timestamp=[DAYS[0], DAYS[1], pd.NaT]), "row 2: the timestamp is missing"),
        (FRAME.assign(userId=[1, 2.0**60, 3]), "row 1: the user .* is too long for a float"),
        (FRAME[:0], "frame is empty"),
        ([(1, 2)], "must be a pandas DataFrame, not list"),
    ],
)
def test_bad_frames(frame, message):
    with pytest.raises(HakgError, match=message):
        from_frames(frame)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_typed_times_and_ratings(unit):
    times = DAYS.as_unit(unit).tz_localize("UTC").tz_convert("Asia/Tokyo")
    frame = FRAME.assign(timestamp=times, rating=pd.array([4.1, 1.125, 5], "float32"), tags=[["a"], [], None])
    dataset = from_frames(frame, min_rating=4.1)
    assert dataset.seconds.tolist() == [1_709_251_200, 1_706_745_600] and dataset.ratings.tolist() == [4.1, 5]
