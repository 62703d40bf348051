"""Every list and table that we write reads back the same, in w2v-hs, in pandas and in a spreadsheet."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import QUESTIONS, SAMPLE, vectors_only, write
from hypothesis import given
from hypothesis import strategies as st

from w2v_hs import DataError
from w2v_hs.model.spelling import Spelling
from w2v_hs.model.vectors import Vocabulary
from w2v_hs.storage import lists
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.table_writer import write_table

WORDS = st.text(st.sampled_from("ab1\"',;#=-+.é"), min_size=1, max_size=4) | st.sampled_from(
    ["</s>", "word", "phrase", "count"]
)
NAMES = st.sampled_from(["a.txt", "a.tsv", "a.csv", "a.jsonl", "a.csv.gz"]).map(Path)


@given(st.lists(WORDS | st.just("a\u00a0b"), min_size=1, max_size=5, unique=True), NAMES, st.booleans())
def test_a_vocabulary_reads_back(words, path, with_codes):
    counts = np.arange(len(words), 0, -1)
    lists.write_vocabulary(path, Vocabulary(words, counts), ["01"] * len(words) if with_codes else None)
    found = lists.read_vocabulary(path, Spelling())
    assert (found.words, found.counts.tolist()) == (words, counts.tolist())


@given(st.lists(st.lists(WORDS, min_size=2, max_size=3).map(tuple), max_size=5, unique=True), NAMES)
def test_phrases_read_back(phrases, path):
    lists.write_phrases(path, [(phrase, 7, 0.5) for phrase in [*phrases, ('"in', 'vitro"')]])
    assert lists.read_phrases(path, Spelling()) == [*phrases, ('"in', 'vitro"')]


@pytest.mark.parametrize("above", ["# my phrases\n", "My phrases\nphrase\tcount\tscore\n"])
def test_comments_and_titles_are_no_phrases(above):
    path = write("a.tsv", f"{above}new york\t9\t0.9\n#me too\t8\t0.8\nmy own\n")
    assert lists.read_phrases(path, Spelling()) == [("new", "york"), ("#me", "too"), ("my", "own")]


@pytest.mark.parametrize(
    "content, line", [("My phrases\n\n{}", 1), ("{}Total\t17\t1.7\n", 3), ("{}Grand total\t17\n", 3)]
)
def test_a_bare_title_or_a_total_is_refused_by_line(content, line):
    with pytest.raises(DataError, match=f"line {line}"):
        lists.read_phrases(
            write("a.tsv", content.format("new york\t9\t0.9\nlos angeles\t8\t0.8\n")), Spelling()
        )


def test_awkward_words_stay_text_in_a_csv_file(cli):
    words = ["=1+1", '"open', "a,b", "@x", "é", "'=2", "it's"]
    vectors_only(words, np.eye(7)).save("a.bin")
    piped = cli("neighbours", "a.bin", "--all", "-k1").rows
    for name in "a.csv", "a.tsv", "a.jsonl":
        assert cli("neighbours", "a.bin", "--all", "-k1", "-o", name).out == ""
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["query"] for row in csv.DictReader(file)] == [
            "'=1+1",
            '"open',
            "a,b",
            "'@x",
            "é",
            "''=2",
            "it's",
        ]
    with Path("a.tsv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file, delimiter="\t")) == piped
    assert [json.loads(line)["query"] for line in Path("a.jsonl").read_bytes().splitlines()] == words
    assert [row[0] for row in piped] == words


@pytest.mark.parametrize(
    "arguments, last_field",
    [
        ("analogy man king woman", "similarity"),
        (f"evaluate {QUESTIONS}", "total"),
        ("clusters -k2", "class"),
        ("info", "value"),
        ("explain queen --given=king", "other"),
        (f"score {SAMPLE} --summary", "unknown"),
    ],
    ids=range(6),
)
def test_every_table_can_go_to_a_file_that_pandas_reads(cli, model_file, arguments, last_field):
    command, *rest = arguments.split()
    cli(command, model_file, *rest, "-o", "a.csv")
    frame = pytest.importorskip("pandas").read_csv("a.csv")
    assert (frame.columns[-1], len(frame)) == (last_field, len(cli(command, model_file, *rest).rows))


def test_a_table_never_replaces_an_input(cli, model_file):
    write("texts/a.tsv", "the king\n")
    for corpus in "texts", "texts/a.tsv":
        assert "also an input" in cli("score", model_file, corpus, "-o", "texts/a.tsv", status=2).err


@pytest.mark.parametrize("name", ["a.xlsx", "a.json", "a.feather"])
def test_a_name_that_promises_another_format_is_refused(cli, model_file, name):
    for command in ("neighbours", model_file, "king"), ("vocab", SAMPLE), ("walks", write("edges", "1 2")):
        assert "as the name" in cli(*command, "-o", name, status=2).err


def test_a_number_is_no_formula():
    write_table(Path("a.csv"), ["label"], [["-1"], ["+0.5"], ["-1+1"]])
    assert Path("a.csv").read_text("utf-8-sig").split() == ["label", '"-1"', '"+0.5"', '"\'-1+1"']


def test_a_list_of_words_is_one_column():
    assert lists.read_words(write("a.csv", 'sku\r\n"a, b"\r\nc\r\n'), Reader()) == ["sku", "a, b", "c"]
    assert lists.read_words(write("a.txt", '"a,b\nc,d\n'), Reader()) == ['"a,b', "c,d"]
    with pytest.raises(DataError, match="'sku', 'stock'"):
        lists.read_words(write("b.csv", "sku,stock\nB,0\n"), Reader())


@pytest.mark.parametrize("above", [",count\n", "token,count\n", "# counts\n", "# made today, at night\n"])
def test_what_may_stand_above_a_vocabulary(above):
    assert lists.read_vocabulary(write("a.csv", f"{above}the,9\n#,5\n"), Spelling()).words == ["the", "#"]
