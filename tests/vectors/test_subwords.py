"""Vectors from spelling."""

import pickle

import numpy as np
import pytest
from helpers import SAMPLE, quick, same_vectors, stop, vectors_only, write
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs.model.subwords import Ngrams
from w2v_hs.vectors import subwords

STEMS = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abdhklmopstü"), (140, 7))]
ENDINGS = "", "ing", "ed", "ers", "ful"


@pytest.fixture(scope="module")
def language():
    """Each word's vector is its stem's, plus its ending's, plus noise. One word in each family is unknown."""
    generator = np.random.default_rng(0)
    parts = {part: generator.normal(size=48) * (1 if part in STEMS else 0.4) for part in (*STEMS, *ENDINGS)}
    pairs = [(stem, end) for n, stem in enumerate(STEMS) for end in ENDINGS if end != ENDINGS[1 + n % 4]]
    matrix = [parts[stem] + parts[end] + generator.normal(0, 0.3, 48) for stem, end in pairs]
    return vectors_only(map("".join, pairs), matrix)


def fasttext_hash(text):
    state = 2166136261
    for byte in text.encode():
        state = (state ^ (byte - 256 * (byte > 127))) * 16777619 % 2**32
    return state


@given(st.lists(st.text("aü中😀<", max_size=7), min_size=1, max_size=4), st.integers(1, 4), st.integers(0, 3))
def test_ngrams_are_fasttexts(words, shortest, more):
    found = Ngrams(shortest, shortest + more).of([word.encode() for word in words])
    expected = [
        (number, fasttext_hash(f"<{word}>"[at : at + size]))
        for size in range(shortest, shortest + more + 1)
        for number, word in enumerate(words)
        for at in range(size == 1, len(word) + 3 - size - (size == 1))
    ]
    assert [pair for owners, keys in found for pair in zip(owners, keys % 2**32, strict=True)] == expected
    assert (fasttext_hash("<ab"), fasttext_hash("<üb")) == (1218209508, 2515793082)


def test_the_fit_solves_the_ridge_regression(monkeypatch):
    words = ["aaaaa", "aaab", "baaa", "abab", "babab", "solo"]
    grams = [[f"<{w}>"[at : at + n] for n in range(3, 7) for at in range(len(w) + 3 - n)] for w in words]
    shared = sorted({gram for own in grams for gram in own if sum(gram in other for other in grams) > 1})
    features = np.array([[own.count(gram) for gram in shared] for own in grams], float)
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1)
    targets, trust = (
        np.float32(np.random.default_rng(0).normal(size=(6, 3))),
        np.float32([1, 0.5, 0.2, 1, 0.7, 1]),
    )
    weighted = features.T * trust
    best = np.linalg.solve(weighted @ features + subwords._RIDGE * np.eye(len(shared)), weighted @ targets)
    _, holders = subwords._shared_ngrams(words, 1)
    ngrams, residuals = np.zeros((len(shared), 3), np.float32), targets.copy()
    for _ in range(100):
        list(subwords._sweep(holders, trust, [ngrams], [residuals]))
    np.testing.assert_allclose(residuals, targets - features @ best, atol=1e-5)


def test_unknown_words_land_in_their_family_on_any_number_of_threads(language):
    model = language.with_subwords(threads=1)
    unknown = [stem + ENDINGS[1 + n % 4] for n, stem in enumerate(STEMS)]
    found = model.neighbours_of(unknown, candidates=STEMS)  # where no shared ending can mislead
    assert np.mean([stems[0].word == word[:7] for word, stems in found]) > 0.95
    assert not any(word in model for word in unknown)
    assert same_vectors(model, language.with_subwords(threads=3))
    with pytest.raises(w2v_hs.UnknownWordError, match="no n-gram"):
        model["zzzz"]
    with pytest.raises(w2v_hs.UnknownWordError, match="--subwords"):
        language[unknown[0]]


def test_ids_keep_their_vectors():
    model = vectors_only((f"SKU-{n}" for n in range(3000)), np.random.default_rng(0).normal(1, 1, (3000, 32)))
    np.testing.assert_allclose(model.with_subwords().vectors, model.vectors, atol=1e-5)


def test_every_query_takes_unknown_words_and_says_so(cli, language):
    language.save("a.vec")
    cli("export", "a.vec", "--subwords", "-o", "a.w2v")
    known, unknown = STEMS[0], STEMS[0] + "ing"
    for query in (
        f"neighbours {unknown}",
        f"similarity {known} {unknown}",
        f"analogy {known} {unknown} {STEMS[1]}",
    ):
        result = cli(query.split()[0], "a.w2v", *query.split()[1:])
        assert (
            result.err.count(f"{unknown!r} is not in the vocabulary, so its vector comes from its spelling")
            == 1
        )
    assert result.rows[0][2] == STEMS[1] + "ing"
    model = pickle.loads(pickle.dumps(w2v_hs.load("a.w2v")))
    assert unknown in [text.get_text() for text in model.plot_words(unknown).axes[0].texts]
    pairs = write("pairs", f"{known} {unknown} 9\n{known} {STEMS[9]} 1\n{known} zzzz 2\n")
    questions = write(
        "questions", f"{known} {unknown} {STEMS[1]} {STEMS[1]}ing\n{STEMS[1]} {STEMS[1]}ing {known} {unknown}"
    )
    assert [row[2:] for row in model.evaluate(pairs, questions) if row.metric != "pearson"] == [
        ("spearman", pytest.approx(1), 2, 3),
        ("from_spelling", 0.5, 1, 2),
        ("from_spelling", 1, 1, 1),
        ("accuracy", 1, 1, 2),
    ]


def test_training_leaves_the_tree_alone_and_resumes_and_updates():
    plain, whole = quick(SAMPLE), quick(SAMPLE, subwords=True)
    resumed = w2v_hs.resume(stop(quick, SAMPLE, subwords=True, output="a.w2v", phase="subwords"))
    for model in resumed, w2v_hs.load("a.w2v"), plain.with_subwords():
        assert same_vectors(model, whole)
        assert np.array_equal(model["kingly"], whole["kingly"])
        assert model.predict("king") == plain.predict("king")
        assert list(model.score([["the", "king"]])) == list(plain.score([["the", "king"]]))
    assert w2v_hs.update(whole, [["zyxwa", "zyxwb"]] * 9)["zyxwc"].any()
