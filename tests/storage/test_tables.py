"""A table's column gives what the same text gives as plain lines."""

import csv
import gzip
import io
import json
import sys
from unittest import mock

import numpy as np
import pytest
from helpers import LINES, SAMPLE, TEXT, quick, read, same_vectors, stop, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs import DataError
from w2v_hs.storage.inputs import Member
from w2v_hs.text.blocks import Share

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
DOCUMENTS = [*LINES[:100], 'die "Brücke",\nüber; den\tFluß \\ 😀', "", "007 NA null", *LINES[100:200]]
CELLS = st.text(st.sampled_from('ab é",;\t\n\r\\|😀'), max_size=8)


def as_csv(documents, header=(("id", "text"),), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([*header, *enumerate(documents)])
    return file.getvalue()


def as_jsonl(documents, **options):
    return "".join(json.dumps({"id": n, "text": text}, **options) + "\n" for n, text in enumerate(documents))


def as_parquet(documents, kind=None, **options):
    file = io.BytesIO()
    pq.write_table(
        pa.table({"id": range(len(documents)), "text": pa.array(documents, kind)}), file, **options
    )
    return file.getvalue()


def small_pieces(size):
    """After the first, which must hold the header."""

    def pieces(member):
        yield member.stream.read(40)
        yield from iter(lambda: member.stream.read(size), b"")

    return mock.patch.object(Member, "pieces", pieces)


@pytest.fixture(autouse=True, params=[0, 1 << 30], ids=["pyarrow", "standard library"])
def parser(request, monkeypatch):
    for module in "delimited", "json_lines":
        monkeypatch.setattr(f"w2v_hs.storage.tables.{module}._SMALL_BYTES", request.param)


@pytest.fixture(scope="module")
def plain():
    return quick(document.split() for document in DOCUMENTS)


SAVED = {
    "a.csv": as_csv(DOCUMENTS),
    "excel.CSV": "\ufeff" + as_csv(DOCUMENTS, delimiter=";", quoting=csv.QUOTE_ALL) + ";\r\n;\r\n",
    "declared.csv": "sep=|\r\n" + as_csv(DOCUMENTS, delimiter="|"),
    "titled.csv": as_csv(DOCUMENTS, [["A title"], [], ["id", " text "]]),
    "mac.csv": as_csv(DOCUMENTS).replace("\r\n", "\r").rstrip("\r"),
    "short-rows.csv": as_csv(DOCUMENTS, [["id", "text", "note"]]),
    "a.tsv": as_csv(DOCUMENTS, delimiter="\t"),
    "a.csv.gz": gzip.compress(as_csv(DOCUMENTS).encode()),
    "a.jsonl": as_jsonl(DOCUMENTS),
    "windows.json": "\ufeff" + as_jsonl(DOCUMENTS, ensure_ascii=False).replace("\n", "\r\n\r\n"),
    "missing.ndjson": '{"id": 1}\n{"text": null}\n{"text": NaN}\n' + as_jsonl(DOCUMENTS),
    "no-suffix": as_jsonl(DOCUMENTS),
    "tokens.jsonl": as_jsonl([document.split() for document in DOCUMENTS]),
    "a.parquet": as_parquet([*DOCUMENTS, None], row_group_size=70),
    "large.pq": as_parquet(DOCUMENTS, pa.large_string()),
    "bytes.parquet": as_parquet(DOCUMENTS, pa.binary()),
    "tokens.parquet": as_parquet([None, *([*document.split(), None] for document in DOCUMENTS)]),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_model(name, plain):
    assert same_vectors(quick(write(name, SAVED[name]), column="text"), plain)


def test_utf16_positions_shards_and_pipes(plain, cli):
    unicode_text = write("a.txt", as_csv(DOCUMENTS, delimiter="\t").encode("utf-16"))
    assert same_vectors(quick(unicode_text, column="text", encoding="utf-16"), plain)
    assert same_vectors(quick(write("bare.csv", as_csv(DOCUMENTS, header=())), column=2), plain)
    write("shards/1.csv", as_csv(DOCUMENTS[:50])), write("shards/2.parquet", as_parquet(DOCUMENTS[50:]))
    write("shards/_SUCCESS", "")
    assert same_vectors(quick("shards", column="text"), plain)
    assert (
        cli("vocab", "-", "--column=text", "--min-count=1", input=SAVED["a.jsonl"]).out.split()[::2]
        == plain.words
    )


@given(st.lists(CELLS, min_size=1, max_size=6), st.sampled_from(",;\t"), st.integers(1, 30))
def test_any_cells_come_back_a_row_to_a_line(cells, separator, size):
    expected = [cell.split() for cell in cells]
    with small_pieces(size):
        assert read(write("a.csv", as_csv(cells, delimiter=separator)), column="text") == expected
        assert read(write("a.jsonl", as_jsonl(cells)), column="text") == expected


def test_several_columns_ids_and_mixed_types():
    assert read(write("a.csv", "a,b,c\nx y,1,z\n"), column=["c", "a"]) == [["z", "x", "y"]]
    assert read(write("a.parquet", as_parquet([[7, 8], [9]])), column="text") == [["7", "8"], ["9"]]
    assert read(write("b.jsonl", as_jsonl([["new york", "a"], [7]])), column="text") == [
        ["new york", "a"],
        ["7"],
    ]
    assert read(write("c.jsonl", as_jsonl(["2024-01-02", 1.5, 12])), column="text") == [
        ["2024-01-02"],
        ["1.5"],
        ["12"],
    ]


def test_a_tsv_that_quotes_nothing_keeps_its_quotes():
    path = write("a.tsv", 'id\ttext\n1\t"Stop, he said\n2\t"Go" she said\n')
    assert read(path, column="text") == [['"Stop,', "he", "said"], ['"Go"', "she", "said"]]
    assert read(path)[0] == ["id", "text"]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.jsonl", "no-suffix", "a.parquet", "large.pq"])
def test_a_table_without_the_right_column_is_refused_with_its_columns(name):
    for column in None, "body":
        with pytest.raises(DataError, match="'id', 'text'"):
            quick(write(name, SAVED[name]), column=column)


def test_a_table_of_one_column_needs_no_option():
    assert read(write("a.csv", 'text\n"a, b"\n\nc, d\n')) == [["a,", "b"], [], ["c,", "d"]]
    assert read(write("a.jsonl", '{"text": "a b"}')) == [["a", "b"]]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", 'id,text\n1,a\n2,"open\n3,b\n4,"c d"\n', "line 3: a quote opens"),
        ("a.csv", 'id,text\n1,a\n2,"cut short', "line 3: a quote opens"),
        ("a.csv", "id,text\n1,a\n2,b, c\n", "line 3: 3 fields"),
        ("a.csv", "text,text\n1,a\n", "2 columns called"),
        ("a.csv", b"id,text\n1,caf\xe9\n", "line 2.*--encoding"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b\n', "line 2"),
        ("a.json", '[\n{"text": "a"}\n]', "jq"),
        ("a.jsonl", '{"text": {"en": "a"}}', r"text\.en"),
        ("a.jsonl", '{"text": "a \\ud83d"}', "--encoding-errors replace"),
        ("a.parquet", SAVED["a.parquet"][:-9], "damaged"),
        ("a.parquet", as_parquet([{"en": "a"}]), r"text\.en"),
        ("a.parquet", as_parquet([b"caf\xe9"]), "--encoding-errors replace"),
    ],
    ids=range(12),
)
def test_bad_tables(name, content, message):
    with pytest.raises(DataError, match=message):
        read(write(name, content), column="text")


def test_ranks_share_a_table_by_rows():
    path = write("a.csv", as_csv(DOCUMENTS))
    with small_pieces(500):
        shares = [read(path, column="text", share=Share(rank, 3)) for rank in range(3)]
    assert sorted(line for lines in shares for line in lines) == sorted(map(str.split, DOCUMENTS))
    assert min(map(len, shares)) > 50


def test_every_command_takes_a_column_and_resume_keeps_it(cli):
    path = write("a.csv", as_csv(LINES))
    checkpoint = stop(quick, path, column="text", output="a.w2v", phase="epoch 1/1")
    assert same_vectors(w2v_hs.resume(checkpoint), quick(SAMPLE))
    table, text = write("b.csv", as_csv(LINES[:300])), write("b.txt", TEXT)
    for command in "phrases", "score a.w2v", "info a.w2v --corpus":
        assert cli(*command.split(), table, "--column=text").out == cli(*command.split(), text).out != ""
    assert same_vectors(
        w2v_hs.update("a.w2v", table, column="text", threads=1), w2v_hs.update("a.w2v", text, threads=1)
    )


def test_pandas_columns_and_frames(plain):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"id": 0, "text": [None, *DOCUMENTS, np.nan]}, index=range(5, len(DOCUMENTS) + 7))
    assert same_vectors(quick(frame["text"]), plain)
    assert same_vectors(quick(frame["text"].str.split()), plain)
    assert same_vectors(quick(frame, column="text"), plain)
    with pytest.raises(DataError, match="'id', 'text'"):
        quick(frame)


def test_the_extra_names_itself():
    with (
        mock.patch.dict(sys.modules, pyarrow=None),
        pytest.raises(w2v_hs.Error, match=r"w2v-hs\[tables\]"),
    ):
        quick(write("a.parquet", SAVED["a.parquet"]), column="text")
