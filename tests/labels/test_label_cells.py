"""A cell's labels are read as they were meant, or refused."""

import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import stop, write

import w2v_hs
from w2v_hs import DataError

TAGS = [["art"], ["law"], ["sea"], ["art", "law"], ["law", "sea"], ["sea", "art"]]
COLUMNS = {"column": "text", "label_column": "y"}


def table(cells):
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "y"), *((f"w{n} all", cell) for n, cell in enumerate(cells))])
    return "a.csv"


def labels(data, *given, **options):
    return sorted(w2v_hs.train_classifier(data, *given, dim=8, threads=1, **options).labels)


@pytest.mark.parametrize(
    "spell",
    [
        repr,
        lambda tags: str(np.array(tags)),
        lambda tags: repr(list(np.array(tags))),
        lambda tags: repr(set(tags)),
        lambda tags: f"[{', '.join(tags)}]",
        lambda tags: f"{{{','.join(tags)}}}",
        ";".join,
        " ".join,
    ],
)
def test_lists_as_programs_print_them(spell):
    assert labels(table(map(spell, TAGS)), **COLUMNS) == ["art", "law", "sea"]


@pytest.mark.parametrize(
    "cells",
    [
        ["en to de", "de to en", "en to fr", "fr to en"],
        ["good", "very good", "bad", "very bad"],
        ["[deleted]", "kept", "(0, 10]"],
        ["Washington, DC", "Paris"],
    ],
)
def test_single_labels_stay_whole(cells):
    assert labels(table(cells), **COLUMNS) == sorted(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "1,5", "2", "2,5", "3", "3,5", "4", "4,5", "5"],
        ["[0, 10]", "[10, 20]"],
        ["rye;oven", "tea;cups", "salt;oven", "eggs"],
    ],
)
def test_cells_with_two_readings_are_refused_until_the_user_says(cells):
    with pytest.raises(DataError, match="one label or several"):
        labels(table(cells), **COLUMNS)
    assert labels("a.csv", label_separator="none", **COLUMNS) == sorted(cells)


def test_the_limit_is_for_a_label_and_not_for_a_cell():
    subjects = [f"<http://example.org/subject/{n}>" for n in range(30)]
    assert len(labels(table([" ".join(subjects), subjects[0]]), label_separator=" ", **COLUMNS)) == 30


@pytest.mark.parametrize("gap", [", __label__", "__label__"])
def test_marks_that_run_together(gap):
    text = "".join(f"__label__{gap.join(tags)} w{n}\n" for n, tags in enumerate(TAGS))
    assert labels(write("a.txt", text)) == ["art", "law", "sea"]


def test_a_label_joined_to_its_text_by_a_comma_is_refused():
    with pytest.raises(DataError, match="one label or several"):
        labels(write("a.txt", "__label__art,oil paint\n__label__art,clay pot\n__label__law,high court\n"))


def test_columns_of_0_and_1_are_labels_only_if_they_have_names():
    flags = [[int(name in tags) for name in ("art", "law", "sea")] for tags in TAGS]
    texts, rows = (
        [f"w{n} all" for n in range(6)],
        (f"w{n},{a},{b},{c}\n" for n, (a, b, c) in enumerate(flags)),
    )
    path = write("b.csv", "text,art,law,sea\n" + "".join(rows))
    assert labels(path, column="text", label_column=["art", "law", "sea"]) == ["art", "law", "sea"]
    assert labels(texts, pytest.importorskip("pandas").read_csv(path).iloc[:, 1:]) == ["art", "law", "sea"]
    for data, options in (texts, {"labels": np.array(flags)}), (table(flags), COLUMNS):
        with pytest.raises(DataError, match="no names"):
            labels(data, **options)


def test_labels_in_memory_are_split_as_in_a_file():
    texts, cells = [" ".join(tags) for tags in TAGS] * 30, ["|".join(tags) for tags in TAGS] * 30
    classifier = w2v_hs.train_classifier(texts, cells, label_separator="|", threads=1)
    assert classifier.evaluate(texts, labels=cells)[0].value == 1
    assert classifier.info(texts, labels=cells)["corpus"]["unknown_label_share"] == 0


def test_prose_with_an_overlong_token_resumes():
    rows = ["Flat bread.,baking", "Hot tea!,tea"] * 200 + [f"http://example.org/{'a/' * 600},tea"]
    path = write("a.csv", "\n".join(["text,y", *rows]))
    checkpoint = stop(w2v_hs.train_classifier, path, output="a.w2v", phase="epoch 1/12", **COLUMNS)
    assert w2v_hs.resume(checkpoint).classify("bread")[0].label == "baking"


def test_a_label_that_is_also_written_as_a_float_is_refused():
    with pytest.raises(DataError, match=r"label 1 and the label 1\.0"):
        labels(table(["1", "2", "1.0"]), **COLUMNS)


def test_positions_never_make_a_label_of_a_header():
    with pytest.raises(DataError, match="has the header"):
        labels(write("a.csv", "text,label\noil paint,art\nhigh court,law\n"), column=1, label_column=2)
    assert labels(write("b.csv", "0,1\noil,art\ncourt,law\n"), column=0, label_column=1) == ["art", "law"]
