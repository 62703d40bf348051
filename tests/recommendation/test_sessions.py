"""From an event log to sessions."""

import io
import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path

import pytest
from helpers import quick, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
START = datetime(2024, 1, 2, tzinfo=UTC)
SPELLINGS = {
    "iso": lambda time: time.strftime("%Y-%m-%d %H:%M:%S"),
    "zoned": lambda time: time.astimezone(timezone(timedelta(hours=time.minute % 3))).isoformat(),
    "bigquery": lambda time: time.strftime("%Y-%m-%d %H:%M:%S UTC"),
    "slashes": lambda time: time.strftime("%Y/%m/%d %H:%M"),
    "seconds": lambda time: int(time.timestamp()),
    "milliseconds": lambda time: int(time.timestamp()) * 1000,
    "nanoseconds": lambda time: int(time.timestamp()) * 10**9,
}


def sessions(rows, name="a.csv", **options):
    text = "".join(f"{','.join(map(str, row))}\n" for row in [("user", "item", "time"), *rows])
    return w2v_hs.sessions(write(name, text), **{"user": "user", "item": "item", "time": "time"} | options)


@given(
    st.lists(
        st.tuples(st.sampled_from(["7", "007"]), st.sampled_from(["1", "01", "x"]), st.integers(0, 200)),
        min_size=1,
    ),
    st.sampled_from(list(SPELLINGS)),
)
def test_any_order_and_any_spelling_of_time(events, spelling):
    expected = []
    for user in "7", "007":
        own = sorted((event for event in events if event[0] == user), key=lambda event: event[2])
        for before, event in pairwise([(0, 0, -99), *own]):
            expected += [[]] * (event[2] - before[2] > 30)
            expected[-1] = [*expected[-1], event[1]]
    rows = [(user, item, SPELLINGS[spelling](START + timedelta(minutes=at))) for user, item, at in events]
    assert sorted(sessions(rows)) == sorted(expected)


def test_json_lines_and_parquet_agree():
    columns = {
        "user": [1, 2, 1, None],
        "item": [5, 6, 7, 8],
        "time": [START + timedelta(minutes=at) for at in (9, 5, 0, 1)],
    }
    pq.write_table(pa.table(columns), file := io.BytesIO())
    lines = "".join(
        json.dumps(dict(zip(columns, row, strict=True)), default=str) + "\n"
        for row in zip(*columns.values(), strict=True)
    )
    for path in write("a.parquet", file.getvalue()), write("a.jsonl", lines):
        assert list(w2v_hs.sessions(path, user="user", item="item", time="time")) == [["7", "5"], ["6"]]
    assert list(w2v_hs.sessions("a.jsonl", user="user", item="item")) == [["5", "7"], ["6"]]


@pytest.mark.parametrize(
    "times, message",
    [
        (["2024-01-02", "01/02/2024"], "row 2.*day or its month first"),
        (["2024-01-02 10:00", "2024-01-02 10:00Z"], "row 2.*with a zone"),
        (["2024-01-02", "soon"], "row 2.*no time"),
        (["20240102", "20240103"], "a date's digits"),
        (["45000.25", "45000.5"], "spreadsheet"),
    ],
)
def test_ambiguous_times_are_refused(times, message):
    with pytest.raises(w2v_hs.DataError, match=message):
        sessions([("u", "a", time) for time in times])


def test_ids_with_spaces_stay_distinct_and_can_be_asked_for():
    made = sessions([("u", item, 1) for item in (" red shoe", "red_shoe", "red␣shoe", "a\u00a0b", "50%20")])
    assert list(made) == [["red␣shoe", "red_shoe", "red␛2423shoe", "a␛00a0b", "50%20"]]
    model = quick(made, preset="items")
    assert (model["red shoe"] == model["red␣shoe"]).all()


@pytest.mark.parametrize("hold_out", ["1m", "40%"])
def test_the_latest_events_are_held_out_and_none_leaks(hold_out):
    rows = [("u", item, 1_700_000_000 + 60 * n) for n, item in enumerate("abcde")]
    assert list(sessions(rows, hold_out=hold_out, held_out_output="late.txt")) == [["a", "b", "c"]]
    assert Path("late.txt").read_text() == "d e\n"


def test_the_command(cli):
    write("a.csv", "u;i;t\n1;a;0\n1;b;5000\n;c;1\n")
    result = cli("sessions", "a.csv", "--user=u", "--item=i", "--time=t")
    assert (result.out, "Skipped 1 row" in result.err) == ("a\nb\n", True)
    assert cli("sessions", "a.csv", "--user=u", "--item=i", "--time=t", "--gap=2h").out == "a b\n"
    assert "need --time" in cli("sessions", "a.csv", "--user=u", "--item=i", "--gap=2h", status=2).err
