import sys
from itertools import combinations
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import vectors_only, without

import w2v_hs


def texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_labels_do_not_overlap(model):
    figure = model.plot_words(["king", "paris", "dog", "swim"], 7)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts if text.get_text()]
    assert len(boxes) > 24
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_arrows_point_the_same_way(cli, model_file):
    cli(
        "plot",
        "words",
        model_file,
        "--pair",
        "france",
        "paris",
        "--pair",
        "italy",
        "rome",
        "-o",
        "a.pdf",
        "--coordinates=a.tsv",
    )
    x = {word: float(x) for word, x, _ in map(str.split, Path("a.tsv").read_text().splitlines())}
    assert max(x["france"], x["italy"]) < min(x["paris"], x["rome"])
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_words_stay_text():
    words = ["$x$", "<b>", r"$\frac$", "a&b", "\x1b"]
    vectors_only(words, np.eye(5)).plot_words("$x$", output="a.svg")
    assert sorted(texts("a.svg")) == sorted([*words[:4], r"\x1b"])


def test_a_missing_font_is_reported(caplog):
    with mock.patch("matplotlib.font_manager.findSystemFonts", list):
        vectors_only(["中", "a"], np.eye(2)).plot_words("a", output="a.png")
    assert "No installed font has '中'" in caplog.text


def test_tree_shows_the_path_probabilities(cli, model_file, model):
    cli("plot", "tree", model_file, "crown", "--given=king", "-o", "a.svg")
    assert {
        "crown",
        *(f"{step.probability:.2f}" for step in model.explain("crown", "king", raw=True)),
    } <= set(texts("a.svg"))


def test_loss_curves(model):
    training, validation = model.plot_loss().axes[0].lines
    assert list(training.get_ydata()) == [event["loss"] for event in model.history[2:]]
    assert list(validation.get_ydata()) == [event["validation_loss"] for event in model.history[2:]]
    with pytest.raises(w2v_hs.SettingsError, match=r"\.png"):
        model.plot_loss(output="a.jpg")


@pytest.mark.skipif(sys.flags.safe_path, reason="needs the working folder on the import path")
def test_the_extra_names_itself(cli, model_file):
    assert (
        "w2v-hs[plot]"
        in cli("plot", "loss", model_file, "-o", "a.png", status=1, env=without("matplotlib")).err
    )
