"""Starting from other tools' vectors."""

import numpy as np
import pytest
from helpers import LINES, SAMPLE, accuracy, same_vectors, stop, write

import w2v_hs

BANJO = [line.replace("guitar", "banjo") for line in LINES if "strings" in line or "chords" in line]


@pytest.mark.parametrize("scale", [0.02, 1, 50])
def test_an_update_keeps_every_word_and_adds_new_ones_in_the_same_space(model, scale):
    given = w2v_hs.from_vectors(model.words, model.vectors * scale)
    w2v_hs.update(given, write("a.txt", "\n".join(BANJO)), output="a.w2v", threads=1)
    new = w2v_hs.load("a.w2v")
    assert set(new) == {*model, "banjo", "banjos"}
    assert np.array_equal(new["paris"], given["paris"])
    nearest = new.neighbours(given["chords"], 1)[0]
    assert (nearest.word, nearest.similarity < 0.9999) == ("chords", True)
    assert "guitar" in dict(new.neighbours("banjo"))
    assert {"chords", "strings"} <= {row.word for row in new.predict("banjo", 20)}
    assert new._trained.tree.is_valid()
    assert accuracy(w2v_hs.update(new, SAMPLE, threads=1)) > accuracy(model) - 0.05


@pytest.mark.parametrize(
    "respell, expected",
    [(str, ("words", True)), (str.title, ("words", False)), ("{},".format, ("whitespace", True))],
)
def test_the_corpus_is_read_as_the_vectors_are_spelt(model, respell, expected):
    words = list(dict.fromkeys([*model, *map(respell, model)]))
    given = w2v_hs.from_vectors(words, np.resize(model.vectors, (len(words), model.dim)))
    prose = "".join(f"{line.capitalize()}.\n" for line in LINES[:300])
    settings = w2v_hs.update(given, write("a.txt", prose), epochs=1).settings
    assert (settings.tokenizer, settings.lowercase) == expected


def test_vectors_of_another_language_are_refused(model):
    with pytest.raises(w2v_hs.DataError, match="know little"):
        w2v_hs.update(w2v_hs.from_vectors(model.words, model.vectors), [["uno", "dos", "tres"]] * 9)


@pytest.mark.parametrize("phase", ["pilot", "epoch 4/4"])
def test_such_an_update_resumes(model, phase):
    model.save("a.vec")
    checkpoint = stop(w2v_hs.update, "a.vec", SAMPLE, output="a.w2v", threads=1, phase=phase)
    assert same_vectors(w2v_hs.resume(checkpoint), w2v_hs.update("a.vec", SAMPLE, threads=1))


@pytest.mark.parametrize("options", [{}, {"objective": "negative"}, {"arch": "cbow"}], ids=str)
def test_starting_vectors_keep_their_quality_on_a_little_text(model, options, caplog):
    caplog.set_level("INFO")
    lines = [line.split() for line in LINES[:400]]
    tuned = w2v_hs.train(lines, init_from=model, min_count=1, threads=1, **options)
    assert set(tuned) == {*words for words in lines}
    assert accuracy(tuned) > accuracy(model) - 0.05 > accuracy(w2v_hs.train(lines, min_count=1, **options))
    assert "use update" in caplog.text
