import random
from datetime import datetime, timedelta

import pytest

from hakg.support.errors import HakgError


@pytest.fixture
def order(load):
    """The rank of each time."""
    return lambda times: load(
        "user\titem\ttimestamp\n" + "".join(f"u\t{row:03}\t{time}\n" for row, time in enumerate(times))
    ).times.tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M",
        "%d-%b-%y %H:%M",
        "%A, %B %d, %Y at %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y%m%d%H%M",
    ],
)
def test_dates_keep_their_order(order, spelling):
    rng = random.Random(0)
    minutes = rng.sample(range(0, 1_500_000), 40) + rng.sample(range(1_500_000, 1_502_000), 40)
    times = [(datetime(2022, 1, 1) + timedelta(minutes=m)).strftime(spelling) for m in minutes]
    assert order(times) == [sorted(minutes).index(m) for m in minutes]


@pytest.mark.parametrize(
    "times",
    [
        ("10", "9", "11"),
        ("1700000000000000002", "1700000000000000001", "1700000000000000003"),
        ("10.5", "9.75", "1.1e1"),
        ("10,5", "9,75", "11"),
        ("1,000,000", "999", "1,000,001"),
        ("2024-01-01T12:00:00+00:00", "2024-01-01T13:00:00+02:00", "2024-01-01T09:00:00-05:00"),
        ("2024-01-01 12:00", "2024-01-01 13:00 UTC+02:00", "2024-01-02"),
        ("March 2nd, 2024", "2024-03-01", "3 Sept 2024"),
        ("01/02/2024", "13/01/2024", "01/03/2024"),
    ],
)
def test_middle_first_last(order, times):
    assert order(times) == [1, 0, 2]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("01/01/2024", "01/02/2024"), "line 3: the date '01/02/2024' is ambiguous"),
        (("13/01/2024", "14/01/2024", "01/15/2024"), "line 4: the date '01/15/2024' has day and month in another"),
        (("2024-01-01", "2024-02-30"), "line 3: the time '2024-02-30' cannot be read"),
        (("2024-01-01", "2024-01-01 25:00"), "line 3: .* cannot be read"),
        (("2024-01-01", "today"), "line 3: .* cannot be read"),
        (("2024-01-01", "2024-01-02", "1700000000"), "line 4: .* cannot be read"),
        (("1", "2", "NaN"), "line 4: the timestamp 'NaN' is not a number"),
        (("1,234", "5"), "line 2: the timestamp '1,234' is ambiguous"),
        (
            ("1700000000", "1700000000000", "5"),
            "line 4: the times are in both s and ms, and the unit of '5' is unclear",
        ),
        (("1", ""), "line 3: the timestamp is missing"),
    ],
)
def test_unclear_times_are_refused(order, times, message):
    with pytest.raises(HakgError, match=message):
        order(times)


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        *(((f"1706725800{zeros}", f"1706659200{zeros}"), None) for zeros in ("", ".0", "000", "000000", "000000000")),
        (("1706725800000", "1706659200"), None),
        (("1706725800", "1706659200000000000"), None),
        (("2024-01-31 18:30", "2024-01-31"), None),
        (("31 Jan 2024 19:30 +01:00", "31 Jan 2024"), None),
        (("202401311830", "20240131"), None),
        (("1706725800250", "0"), [1706725800.25, 0]),
        (("1970-01-02", "1969-12-31"), [86400, -86400]),
        (("20", "3"), [20, 3]),
    ],
)
def test_times_in_seconds(load, times, seconds):
    dataset = load("user,item,timestamp\nu,a,{}\nu,b,{}\n".format(*times))
    assert dataset.seconds.tolist() == (seconds or [1706725800, 1706659200])
    assert dataset.seconds.dtype == "float64" and dataset.times.tolist() == [1, 0]


def test_the_parts_of_a_split_may_spell_times_differently(load):
    header = "user,item,timestamp\n"
    dataset = load({"train.csv": header + "u,a,2024-01-31\nu,b,2024-02-02\n", "test.csv": header + "u,c,1706725800\n"})
    assert dataset.times.tolist() == [0, 2, 1]


def test_an_empty_column_means_no_times(load):
    assert load("user,item,timestamp\n1,2,\n").times is None
