"""The sums of a word's contexts, and blending them in."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import LINES, SAMPLE, quick

import w2v_hs
from w2v_hs.kernels.layouts import LINE_END, NO_WORD
from w2v_hs.training.team import Team
from w2v_hs.words.contexts import context_sums


@pytest.mark.parametrize("threads", [1, 3])
def test_sums_equal_those_over_all_pairs(threads):
    generator = np.random.default_rng(0)
    lines = [generator.integers(-1, 6, size) for size in (30, 1, 0, 8)]  # -1 is outside the vocabulary
    ids = np.concatenate([[*line + 3, LINE_END] for line in lines])
    corpus = SimpleNamespace(spool=[ids], word_numbers=np.int32([NO_WORD] * 3 + [*range(6)]))
    directions, expected = np.float32(generator.normal(size=(6, 100))), np.zeros((6, 100))
    for words in (line[line >= 0] for line in lines):
        for i, j in np.ndindex(len(words), len(words)):
            expected[words[i]] += (i != j) * 0.75 ** (abs(i - j) - 1) * directions[words[j]]
    np.testing.assert_allclose(context_sums(directions, corpus, Team(threads), 4), expected, atol=1e-4)


def test_seeds_agree_more_once_contexts_are_blended_in():
    lines = [line.split() for line in LINES[:1000]]
    models = [w2v_hs.train(lines, dim=32, epochs=2, seed=seed, threads=1) for seed in (1, 2)]
    plain = [w2v_hs.Model(model._trained.plain_vectors) for model in models]
    before, after = (w2v_hs.compare(*pair, summary=True)[-1].overlap for pair in (plain, models))
    assert after > before + 0.05


def test_the_blend_keeps_lengths_and_probabilities(monkeypatch):
    blended = quick(SAMPLE)
    monkeypatch.setattr("w2v_hs.words.training._BLENDED_TOKENS", (1, 2))
    plain = quick(SAMPLE)
    assert blended.predict("king") == plain.predict("king")
    assert not np.allclose(blended.vectors, plain.vectors, atol=0.01)
    np.testing.assert_allclose(*(np.linalg.norm(own.vectors, axis=1) for own in (blended, plain)), rtol=1e-4)


@pytest.mark.parametrize("subwords", [False, True])
def test_an_update_keeps_the_blend_of_the_words_that_it_does_not_see(subwords):
    old = quick(SAMPLE, subwords=subwords)
    new = w2v_hs.update(old, [["king", "zebra", "crown"]] * 9, threads=1)
    before, after = (own._trained.with_contexts[own.index("paris")] for own in (old, new))
    assert np.array_equal(before, after)
    assert not np.allclose(after, new._trained.word_vectors[new.index("paris")], atol=0.01)
