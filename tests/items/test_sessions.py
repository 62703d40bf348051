"""From an event log to sessions."""

import io
import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path
from uuid import UUID

import pytest
from helpers import quick, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")


@pytest.fixture(autouse=True, params=[0, 1 << 30], ids=["pyarrow", "standard library"])
def parser(request, monkeypatch):
    monkeypatch.setattr("w2v_hs.storage.tables.delimited._SMALL_BYTES", request.param)


START = datetime(2024, 1, 2, tzinfo=UTC)
SPELLINGS = {
    "iso": lambda time: time.strftime("%Y-%m-%d %H:%M:%S"),
    "zoned": lambda time: time.astimezone(timezone(timedelta(hours=time.minute % 3))).isoformat(),
    "bigquery": lambda time: time.strftime("%Y-%m-%d %H:%M:%S UTC"),
    "slashes": lambda time: time.strftime("%Y/%m/%d %H:%M"),
    "unpadded": lambda time: f"{time.year}/{time.month}/{time.day} {time.hour}:{time.minute:02}",
    "snowflake": lambda time: time.strftime("%Y-%m-%d %H:%M:%S.000 -0800"),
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
        (["2024-01-02", "01/02/2024"], "line 3.*day or its month first"),
        (["2024-01-02 10:00", "2024-01-02 10:00Z"], "line 3.*with a zone"),
        (["2024-01-02", "soon"], "line 3.*no time"),
        (["20240102", "20240103"], "a date's digits"),
        (["45000.25", "45000.5"], "spreadsheet"),
        (["45000", "45001"], "time.format"),
        (["2024010209", "2024010310"], "time.format"),
        (["15012024", "16012024"], "time.format"),
        (["1704103200", "1704103200000"], "time.format"),
        (["500", "95000"], "time.format"),
        (["2024-01-02 10.05", "2024-01-02 10.55"], "line 2.*time.format"),
    ],
)
def test_ambiguous_times_are_refused(times, message):
    with pytest.raises(w2v_hs.DataError, match=message):
        sessions([("u", "a", time) for time in times])


def test_ids_with_spaces_stay_distinct_and_can_be_asked_for():
    made = sessions(
        [("u", item, 10**9) for item in (" red shoe", "red_shoe", "red␣shoe", "a\u00a0b", "50%20")]
    )
    assert list(made) == [["red␣shoe", "red_shoe", "red␛2423shoe", "a␛00a0b", "50%20"]]
    model = quick(made, preset="items")
    assert (model["red shoe"] == model["red␣shoe"]).all()
    assert {row.word for row in model.recommend("50%20")} == {"red shoe", "red_shoe", "red␣shoe", "a\u00a0b"}


@pytest.mark.parametrize("hold_out", ["1m", "40%"])
def test_the_latest_events_are_held_out_and_none_leaks(hold_out):
    rows = [("u", item, 1_700_000_000 + 60 * n) for n, item in enumerate("abcde")]
    assert list(sessions(rows, hold_out=hold_out, held_out_output="late.txt")) == [["a", "b", "c"]]
    assert Path("late.txt").read_text() == "d e\n"


def test_the_command(cli):
    write("a.csv", "u;i;t\n1;a;1700000000\n1;b;1700005000\n;c;1\n")
    result = cli("sessions", "a.csv", "--user=u", "--item=i", "--time=t")
    assert (result.out, "Skipped 1 row" in result.err) == ("a\nb\n", True)
    assert cli("sessions", "a.csv", "--user=u", "--item=i", "--time=t", "--gap=2h").out == "a b\n"
    assert "need --time" in cli("sessions", "a.csv", "--user=u", "--item=i", "--gap=2h", status=2).err


@pytest.mark.parametrize(
    "times, format",
    [
        (["45000", "45000.01", "45001"], "days"),
        (["500", "95000", "9500000"], "ms"),
        (["01/02/2024 10.05", "01/02/2024 10.25", "01/02/2024 11.00"], "%d/%m/%Y %H.%M"),
        (["202401020905", "202401020910", "202401021000"], "%Y%m%d%H%M"),
    ],
)
def test_a_time_format_settles_it(times, format):
    assert list(sessions(zip("uuu", "abc", times, strict=True), time_format=format)) == [["a", "b"], ["c"]]


def test_what_was_read_is_said_and_a_user_called_na_is_pointed_out(caplog):
    caplog.set_level("INFO")
    rows = [("NA", "a", "2024-01-02"), ("NA", "b", "2024-01-02"), ("u", "c", "2024-01-05")]
    assert list(sessions(rows)) == [["a", "b"], ["c"]]
    assert "2 user(s), 3 item(s), from 2024-01-02 00:00:00 to 2024-01-05 00:00:00" in caplog.text
    assert "2 row(s) have the user NA. If that means none, add --missing NA" in caplog.text
    assert list(sessions(rows, missing="NA")) == [["c"]]


def test_typed_columns():
    def made(user=(1, 1), item=(5, 6), time=(START, START)):
        pq.write_table(pa.table({"user": user, "item": item, "time": time}), "a.parquet")
        return list(w2v_hs.sessions("a.parquet", user="user", item="item", time="time"))

    assert made(item=[4006381333931.0, None]) == [["4006381333931"]]
    assert made(item=pa.array([UUID(int=7).bytes] * 2, pa.uuid()))[0][0] == str(UUID(int=7))
    assert made(time=[timedelta(hours=2), timedelta(0)]) == [["6"], ["5"]]
    with pytest.raises(w2v_hs.DataError, match="no time with a date"):
        made(time=[START.time()] * 2)


def test_one_field_twice_and_a_data_frame():
    assert list(w2v_hs.sessions(write("a.jsonl", '{"a": 1}\n{"a": 1}'), user="a", item="a")) == [["1", "1"]]
    frame = pytest.importorskip("pandas").DataFrame({"u": 1, "i": [6.0, 5, None], "t": [START] * 3})
    assert list(w2v_hs.sessions(frame, user="u", item="i", time="t")) == [["6", "5"]]


def test_an_id_that_one_file_has_as_a_float_is_refused():
    with pytest.raises(w2v_hs.DataError, match=r"501\.0"):
        w2v_hs.sessions(
            [write("a.csv", "u,i\n1,501\n"), write("b.csv", "u,i\n1,501.0\n")], user="u", item="i"
        )


def test_a_hold_out_that_cannot_be_met(caplog):
    rows = [("u", "a", "2024-01-01"), *[("u", "b", "2024-01-02")] * 9]
    sessions(rows, hold_out="10%", held_out_output="late.txt")
    assert "Held out 90%" in caplog.text
    with pytest.raises(w2v_hs.DataError, match="every event"):
        sessions(rows, hold_out="7d", held_out_output="late.txt")


@pytest.mark.parametrize("gap", [" ", "::", "\t"])
def test_a_log_with_no_header_and_another_separator(gap):
    rows = "# user | item | time\n1,b,1600000060\n1,a,1600000000\n".replace(",", gap)
    assert list(w2v_hs.sessions(write("a.dat", rows), user=1, item=2, time=3)) == [["a", "b"]]


@pytest.mark.parametrize("sign", ["0", "NaN", "NA"])
def test_a_missing_time(sign):
    rows = [("u", "a", 1700000000), ("u", "b", sign), ("u", "c", 1700000001)]
    assert list(sessions(rows, missing=sign)) == [["a", "c"]]
    with pytest.raises(w2v_hs.DataError, match="time.format" if sign == "0" else f"line 3.*missing.*{sign}"):
        sessions(rows)


def test_a_missing_time_in_a_typed_column():
    pq.write_table(pa.table({"u": [1, 1], "i": [5, 6], "t": [-1, 1700000000]}), "a.parquet")
    assert list(w2v_hs.sessions("a.parquet", user="u", item="i", time="t", missing="-1")) == [["6"]]


def test_a_header_is_never_an_event():
    assert list(sessions([("u", "a", 10**9), ("user", "item", "time"), ("u", "b", 10**9)])) == [["a", "b"]]
    with pytest.raises(w2v_hs.DataError, match="has the header"):
        w2v_hs.sessions("a.csv", user=1, item=2)


def test_an_id_that_one_row_has_as_a_float_is_refused():
    with pytest.raises(w2v_hs.DataError, match=r"501\.0"):
        sessions([("u", "501", 10**9), ("u", "501.0", 10**9)])
