"""Neighbours and clusters."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from helpers import quick, vectors_only
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(2, 300), st.integers(1, 40), st.integers(0, 1000), st.sampled_from([32, 100, 1 << 14]))
def test_neighbours_equal_a_full_sort(n_words, k, seed, block):
    generator = np.random.default_rng(seed)
    tied = np.eye(4)[generator.integers(4, size=n_words)]
    matrix = tied * generator.integers(-1, 2, (n_words, 1))
    matrix[::3] = generator.normal(size=matrix[::3].shape)
    model = vectors_only(map(str, range(n_words)), matrix)
    chosen = [0, *generator.integers(n_words, size=n_words)]
    unit = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)
    for options, allowed in (
        ({}, range(n_words)),
        ({"restrict": 5}, range(min(5, n_words))),
        ({"candidates": list(map(str, chosen))}, set(chosen)),
    ):
        with mock.patch("w2v_hs.vectors.neighbours._WORD_BLOCK", block):
            answers = list(model.neighbours_of(None, k, **options))
        for row, (query, found) in enumerate(answers[:20]):
            cosines = unit @ unit[row]
            expected = sorted(set(allowed) - {row}, key=lambda other: (-cosines[other], other))[:k]
            assert (query, [int(word) for word, _ in found]) == (str(row), expected)
            np.testing.assert_allclose([cosine for _, cosine in found], cosines[expected], atol=1e-6)


def test_twins_and_zero_vectors():
    model = vectors_only("abzc", [[1, 0], [1, 0], [0, 0], [0, 1]])
    assert model.neighbours("b") == [("a", 1), ("z", 0), ("c", 0)]
    assert model.neighbours("z") == [("a", 0), ("b", 0), ("c", 0)]


def test_expressions_and_words_that_look_like_them(model):
    assert dict(model.neighbours("king - man + woman")) == pytest.approx(
        dict(model.analogy("man", "king", "woman"))
    )
    odd = vectors_only(
        ["c++", "-", "a - b", "a", "b", "near"],
        [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 2, 0], [1, -1, 0]],
    )
    assert odd.similarity("a - b", "a") == 0
    assert odd.neighbours("c++ - -", 1) == [("near", pytest.approx(1))]


def test_queries_are_read_as_the_corpus_was():
    model = quick([["Café,", "au", "LAIT"]] * 9, tokenizer="words", lowercase=True, sample=0)
    assert all(query in model for query in ("café", "CAFE\u0301", "Lait!"))
    assert "King" not in vectors_only(["king"], [[1]])


def test_unknown_words_come_with_near_spellings(model):
    with pytest.raises(KeyError) as caught:
        model["Pariss"]
    assert (caught.value.word, caught.value.suggestions) == ("Pariss", ["paris"])


@pytest.mark.parametrize(
    "query, first", [("teh", "the"), ("lake", "lake_NOUN"), ("hill", "/c/en/hill"), ("TEN", "ten")]
)
def test_suggestions_put_tags_case_and_frequency_first(query, first):
    with pytest.raises(KeyError) as caught:
        vectors_only(["the", "tech", "ten", "lake_NOUN", "/c/en/hill"], np.eye(5))[query]
    assert caught.value.suggestions[0] == first


def test_gensim_loads_both_exports_and_agrees(model, gensim):
    for name in ("a.txt", "a.bin"):
        model.save(name)
        code = (
            "k = KeyedVectors.load_word2vec_format(name, binary=name == 'a.bin'); k.index_to_key, k.vectors"
        )
        words, vectors = gensim(code, name=name)
        assert words == model.words
        assert np.array_equal(vectors, model.vectors)
        theirs = gensim("dict(k.most_similar('king'))")
        assert dict(model.neighbours("king")) == pytest.approx(theirs, abs=1e-5)


def test_clusters_recover_planted_groups():
    generator = np.random.default_rng(0)
    matrix = (np.eye(5)[np.arange(200) % 5] + generator.normal(0, 0.05, (200, 5))) * generator.uniform(
        1, 50, (200, 1)
    )
    model = vectors_only(map(str, range(200)), matrix)
    assert list(model.clusters(5).values()) == [0, 1, 2, 3, 4] * 40
    assert model.clusters(17, seed=3) == model.clusters(17, seed=3)
    assert len(set(model.clusters(200).values())) == 200


@pytest.mark.parametrize("shared", [0, 1], ids=["zero", "equal"])
def test_tied_vectors_take_no_more_memory_than_others(shared):
    def peak(matrix):
        tracemalloc.start()
        answers = dict(vectors_only(map(str, range(3000)), matrix).neighbours_of(k=3))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, answers

    matrix = np.random.default_rng(0).normal(size=(3000, 8))
    usual, _ = peak(matrix)
    matrix[::2] = shared * np.eye(8)[0]
    size, answers = peak(matrix)
    assert size < 1.5 * usual
    assert [word for word, _ in answers["2"]] == (["0", "4", "6"] if shared else ["0", "1", "3"])
