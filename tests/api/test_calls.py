"""The calls and the types that users reach for."""

import inspect
import re
from dataclasses import fields

import numpy as np
import pytest
from helpers import LINES, ROOT, quick, same_vectors

import w2v_hs
from w2v_hs.training.job import Running
from w2v_hs.words.settings import WordSettings


def test_lists_vectors_and_counts(model):
    assert np.array_equal(
        model[["king", "paris"]], model.vectors[[model.index("king"), model.index("paris")]]
    )
    assert model[[]].shape == (0, model.dim)
    assert model.counts[model.index("king")] == " ".join(LINES).split().count("king")
    for query in model["king"], model["king"].tolist(), 1e200 * model[["king"]].astype(float):
        assert [word for word, _ in model.neighbours(query, 4)] == [
            "king",
            *dict(model.neighbours("king", 3)),
        ]
    assert model.similarity(model["king"], "queen") == pytest.approx(model.similarity("king", "queen"))


def test_one_query_equals_a_batch(model):
    for query, found in model.neighbours_of(["king", "king - man + woman"], 500, restrict=300):
        assert dict(model.neighbours(query, 500, restrict=300)) == pytest.approx(dict(found), abs=1e-5)


def test_integer_ids_are_tokens_and_queries():
    model = quick([np.arange(n, n + 5) for n in range(30)])
    assert 7 in model
    assert model.neighbours(np.int64(7)) == model.neighbours("7")
    assert model.analogy(1, 2, 3) == model.analogy("1", "2", "3")
    assert model.explain(3, [4]) == model.explain("3", "4")
    assert np.array_equal(model[np.array([7, 8])], [model["7"], model[8]])


@pytest.mark.parametrize("query", [None, 1.5, b"king", [None], {"king": 1}.get])
def test_other_types_are_refused(model, query):
    for call in model.__getitem__, model.neighbours, model.index, model.predict:
        with pytest.raises(TypeError, match=r"a string or an integer id|one word or one vector"):
            call(query)


def test_from_vectors_copies_and_checks(model):
    matrix = model.vectors.copy()
    made = w2v_hs.from_vectors(model.words, matrix)
    matrix[:] = 0
    assert same_vectors(made, model)
    assert made.counts is None
    for words, rows in (["a", "a"], np.eye(2)), (["a"], np.eye(2)), (["a"], [[np.nan]]), ([""], [[1]]):
        with pytest.raises(w2v_hs.DataError):
            w2v_hs.from_vectors(words, rows)


def test_train_takes_what_vocab_returns():
    sentences = [line.split() for line in LINES[:300]]
    assert same_vectors(
        quick(sentences, vocab=w2v_hs.vocab(sentences, min_count=3)), quick(sentences, min_count=3)
    )


def test_errors_name_the_option_to_change(cli):
    with pytest.raises(TypeError, match=r"'vector_size'\. Use dim"):
        w2v_hs.train([], vector_size=9)
    with pytest.raises(w2v_hs.SettingsError, match=r"^--context has no effect without --arch cbow"):
        w2v_hs.train([], context="sum")
    with pytest.raises(w2v_hs.DataError, match=r"Try --min-count 1\."):
        w2v_hs.train([["a", "b"]])
    assert "Try --min-count 1." in cli("train", "-", input="a b", status=1).err


def test_help_lists_every_option():
    names = [*(setting.name for setting in fields(WordSettings)), *Running.__annotations__]
    assert [name for name in names if not re.search(rf"\b{name}[:,] ", inspect.getdoc(w2v_hs.train))] == []


def test_a_model_records_its_release(model):
    w2v_hs.load(ROOT / "tests" / "fixtures" / "format-1.w2v").save("copy.w2v")
    assert [own.info()["model"]["made_by"] for own in (model, w2v_hs.load("copy.w2v"))] == [
        w2v_hs.__version__,
        "0.1.0",
    ]
