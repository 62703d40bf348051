"""An ordinary table just works, and one with two readings is refused."""

import io
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import quick, read, write

import w2v_hs
from w2v_hs import DataError
from w2v_hs.storage.tables import delimited

ROWS = [["the", "king"], ["a", "queen"]]


@pytest.fixture(autouse=True, params=["csv", "pyarrow"])
def parser(request, monkeypatch):
    """pyarrow reads only large stretches, unless it is told that all are."""
    for module in "delimited", "json_lines":
        monkeypatch.setattr(f"w2v_hs.storage.tables.{module}._SMALL_BYTES", 0)
        monkeypatch.setattr(f"w2v_hs.storage.tables.{module}.has_pyarrow", lambda: request.param == "pyarrow")


@pytest.mark.parametrize(
    "text",
    [
        "Body,\nid,body\n1,the king\n2,a queen\n",
        "# made today\n# by a script, at night, twice\nid,body\n1,the king\n\n2,a queen\n",
        "# id,body\n1,the king\n2,a queen\n",
        'id, body\n1, "the king"\n2, "a queen"\n',
        "id::body\n1::the king\n2::a queen\n",
        ",body\n0,the king\n1,a queen\n",
        "Weekly report, January\nid,body\n1,the king\n2,a queen\n",
        "Weekly report, January\nkind,body,by\nx,the king,me\ny,a queen,me\n",
        "# Source: web, 2024\nkind,body\nx,the king\ny,a queen\n",
        "# id, body\n1,the king\n2,a queen\n",
        "id,body\n1,the king\nid,body\n2,a queen\n",
        "tags,body\na;b,the king\nc;d,a queen\n",
    ],
)
def test_ordinary_files(text):
    assert read(write("a.csv", text), column="body") == ROWS


def test_the_name_asked_for_never_makes_a_header():
    with pytest.raises(DataError, match="no column 'text'"):
        read(write("a.csv", "id,kind,body\n1,image,the king\n2,text,a queen\n3,text,a jack\n"), column="text")


def test_a_comment_above_rows_with_no_header():
    assert read(write("a.tsv", "# id | body\n1\tthe king\n2\ta queen\n"), column=2) == ROWS


def test_two_separators_that_both_fit_are_refused_until_one_is_given():
    path = write("a.csv", "the king;x,y\na queen;x,z\n")
    with pytest.raises(DataError, match="separator"):
        w2v_hs.vocab(path, column=1)
    assert set(w2v_hs.vocab(path, column=1, separator=";", min_count=1)) == {"the", "king", "a", "queen"}


def test_quotes_escaped_with_a_backslash():
    path = write("a.csv", 'body,id\n"a 9\\" nail, \\"new\\"",1\nplain,2\n')
    assert read(path, column="body") == [["a", '9"', "nail,", '"new"'], ["plain"]]


def test_stray_quotes_in_a_tsv_swallow_no_rows():
    texts = ['"open', "b", "c", 'shut"', "e"]
    path = write("a.tsv", "id\tbody\n" + "".join(f"1\t{text}\n" for text in texts))
    assert read(path, column="body") == [[text] for text in texts]
    with pytest.raises(DataError, match=r"line 2.*two rows, or one"):
        read(write("b.tsv", 'id\tbody\n1\t"open\n2\tshut"\n'), column="body")


def test_a_quote_that_never_closes_is_not_searched_again_for_every_piece():
    path, seen = write("a.csv", 'id,body\n1,"open\n' + "2,some more\n" * 2_000_000), []
    whole_rows = delimited.Delimited._whole_rows

    def spy(table, text, *rest):
        seen.append(len(text))
        return whole_rows(table, text, *rest)

    with mock.patch.object(delimited.Delimited, "_whole_rows", spy), pytest.raises(DataError, match="line 2"):
        read(path, column="body")
    assert sum(seen) < 3 * path.stat().st_size


def test_a_job_that_answers_each_row_takes_no_header_for_a_text(model):
    with pytest.raises(DataError, match="'id', 'body'"):
        model.embed(write("a.tsv", "id\tbody\n1\tthe king\n"))
    with pytest.raises(DataError, match="header or a text"):
        model.embed(write("a.csv", "the king\na queen\n"))
    assert len(model.embed("a.csv", column=1)) == len(model.embed(write("b.csv", "text\na\nb\n"))) == 2


def test_json_lines_keep_their_own_numbers(model):
    path = write("a.jsonl", 'null\n{"body": "the king"}\n\n{"body": "a queen"}\n')
    assert [row.line for row in model.score(path, column="body")] == [2, 4]
    assert np.array_equal(model.embed(path, column="body"), model.embed(ROWS))


def test_a_folder_that_spark_wrote():
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pq.write_table(pa.table({"body": ["the king", "a queen"]}), file := io.BytesIO())
    write("out/part-0.parquet", file.getvalue()), write("out/_metadata", file.getvalue()[:40])
    write("out/_committed_123", json.dumps({"added": []}))
    assert read("out", column="body") == ROWS


def test_what_was_read_is_said(caplog):
    caplog.set_level("INFO")
    quick(write("a.csv", "A title\nid,body\n1,the king\n2,a queen\n"), column="body")
    assert "Read 2 rows of a.csv (column 'body'; skipped 1 line(s) at the top): 4 tokens." in caplog.text


def test_strings_in_memory_are_never_mistaken(model):
    assert np.array_equal(model.embed(np.array([["the king"], ["a queen"]])), model.embed(ROWS))
    for corpus in ["the king", "a queen"], ["the", "king"]:
        with pytest.raises(DataError, match=r"text\.split\(\)"):
            quick(corpus)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("sign", ";|")
@pytest.mark.parametrize("place", range(4))
def test_one_sign_in_one_row_makes_no_second_column(sign, place):
    texts = [f"a{sign}b" if row == place else "c" for row in range(4)]
    assert read(write("a.csv", "\n".join(texts)), column=1) == [[text] for text in texts]


@pytest.mark.parametrize("text", [",0\n0,the king\n1,a queen\n", "0,1\nthe king,5\na queen,6\n"])
def test_the_default_header_of_pandas(text):
    assert read(write("a.csv", text), column=0) == ROWS
    with pytest.raises(DataError, match="has the header"):
        read("a.csv", column=2)


@pytest.mark.parametrize("first", [",", "#king"])
def test_every_row_of_a_file_with_no_header_is_answered(model, first):
    assert len(model.embed(write("a.csv", f"{first}\nthe king,1\na queen,2\n"), column=1)) == 3
