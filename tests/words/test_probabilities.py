"""predict, explain, sample and score against brute force."""

from collections import Counter
from functools import partial
from unittest import mock

import numpy as np
import pytest
from helpers import (
    LINES,
    SAMPLE,
    brute_force,
    fibonacci,
    made_model,
    quick,
    random_model,
    vectors_only,
    write,
)
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs.trees.building import huffman_tree
from w2v_hs.trees.tree import Tree
from w2v_hs.words.distribution import Distribution, best_first

ARCHITECTURES = [{}, {"arch": "cbow"}, {"arch": "cbow", "context": "sum"}]
MODELS = st.builds(
    lambda size, seed, sample, architecture: random_model(size, seed, sample=sample, **architecture),
    st.integers(2, 400),
    st.integers(0, 1000),
    st.sampled_from([0, 1e-2, 1e-4]),
    st.sampled_from(ARCHITECTURES),
)
CONTEXTS = st.lists(st.sampled_from(["w0", "w1"]), min_size=1, max_size=3)


def probabilities(model, context, **options):
    return {found.word: found.probability for found in model.predict(context, None, **options)}


@given(MODELS, CONTEXTS, st.booleans())
def test_distribution_is_normalised_and_right(model, context, raw):
    found = probabilities(model, context, raw=raw)
    assert sum(found.values()) == pytest.approx(1, abs=1e-9)
    np.testing.assert_allclose(
        [found[word] for word in model.words], brute_force(model, context, raw), rtol=1e-4
    )
    assert probabilities(model, context, raw=raw, candidates=["w1"]) == {
        "w1": pytest.approx(found["w1"], rel=1e-9)
    }


@given(MODELS, CONTEXTS, st.booleans(), st.integers(1, 12))
def test_pruned_search_is_exact(model, context, raw, k):
    everything = model.predict(context, None, raw=raw)[:k]
    words = best_first(model._predictor.given(model._context(context), raw), k)
    assert [model.words[word] for word in words[words >= 0]] == [found.word for found in everything]
    wide = model.predict(context, k, raw=raw, search="beam", width=400)
    assert [found.word for found in wide] == [found.word for found in everything]


@pytest.mark.parametrize("spread, pruned", [(0.0, False), (2.0, True)])
def test_a_large_vocabulary_is_pruned_unless_its_distribution_is_flat(spread, pruned):
    generator = np.random.default_rng(0)
    words, nodes = generator.normal(size=(2**15, 4)), spread * generator.normal(size=(2**15 - 1, 4))
    model = made_model(Tree.balanced(2**15), words, nodes, sample=0)
    model._predictor.leaves_computed = 10**9
    with mock.patch.object(
        Distribution, "every_word", autospec=True, side_effect=Distribution.every_word
    ) as full:
        found = model.predict("w5")
    assert full.called != pruned
    assert [row.word for row in found] == [row.word for row in model.predict("w5", None)[:10]]


def test_greedy_misses_the_best_of_four_leaves():
    lefts = np.array([[0.6], [0.5], [0.9]])
    model = made_model(Tree.balanced(4), np.ones((4, 1)), np.log(lefts / (1 - lefts)), sample=0)
    assert probabilities(model, "w0") == pytest.approx({"w0": 0.30, "w1": 0.30, "w2": 0.36, "w3": 0.04})
    (best,), (greedy,) = model.predict("w0", 1), model.predict("w0", 1, search="greedy")
    assert (best.word, best.log_probability, best.search) == (
        "w2",
        pytest.approx(-1.02165, abs=1e-5),
        "exact",
    )
    assert (greedy.probability, greedy.search) == (pytest.approx(0.30), "greedy")


@pytest.mark.parametrize("raw", [True, False])
def test_extreme_logits_on_a_deep_path_stay_finite(raw):
    nodes = np.random.default_rng(0).choice([-100, 100], (69, 1))
    model = made_model(huffman_tree(fibonacci(70)), np.ones((70, 1)), nodes, fibonacci(70))
    found = {row.word: row.log_probability for row in model.predict("w0", None, raw=raw)}
    assert -6901 < min(found.values()) < -2000
    assert np.exp(list(found.values())).sum() == pytest.approx(1, abs=1e-9)
    assert model.explain("w69", "w0", raw=raw)[-1].log_probability == pytest.approx(found["w69"])
    assert next(model.score([["w69", "w68"]], raw=raw)).log_probability == pytest.approx(
        found["w69"] + found["w68"]
    )


@given(MODELS, CONTEXTS, st.booleans())
def test_explanation_multiplies_out_to_the_prediction(model, context, raw):
    steps = model.explain("w1", context, raw=raw)
    decisions = steps if raw else steps[:-1]
    assert "".join(str(step.bit) for step in decisions) == model._trained.tree.codes()[1]
    assert decisions[-1].taken == ["w1"]
    assert np.prod([step.probability for step in steps]) == pytest.approx(
        brute_force(model, context, raw)[1], rel=1e-4
    )
    for step in decisions:
        assert step.probability == pytest.approx(1 / (1 + np.exp(step.logit if step.bit else -step.logit)))


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
def test_samples_pass_a_chi_squared_test(architecture, raw):
    model, context = random_model(12, 3, spread=0.3, sample=0.01, **architecture), ["w0", "w3"]
    drawn = Counter(model.sample(context, 100_000, raw=raw))
    expected = 100_000 * brute_force(model, context, raw)
    assert (([drawn[word] for word in model.words] - expected) ** 2 / expected).sum() < 31.3  # p = 0.001
    assert model.sample(context, 30, seed=4) == model.sample(context, 30, seed=4) != model.sample(context, 30)


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
@pytest.mark.parametrize("piece", [3, 1 << 16])
def test_scores_are_sums_over_windows(architecture, raw, piece):
    model, generator = random_model(20, 1, sample=0.01, window=2, **architecture), np.random.default_rng(0)
    lines = [[f"w{word}" for word in generator.integers(26, size=size)] for size in (9, 0, 1, 40, 2)] + [
        ["x"] * 9
    ]
    with mock.patch("w2v_hs.words.scoring._CHUNK_TOKENS", piece):
        scores = list(model.score(lines, raw=raw, threads=2))
    for number, (line, score) in enumerate(zip(lines, scores, strict=True), 1):
        known, terms = [word for word in line if word in model], []
        for i, word in enumerate(known):
            near = known[max(0, i - 2) : i] + known[i + 1 : i + 3]
            for context in filter(None, [near] if architecture else [[other] for other in near]):
                terms.append(np.log(brute_force(model, context, raw)[int(word[1:])]))
        total = pytest.approx(sum(terms), rel=1e-5) if terms else None
        assert score == (number, total, len(terms), len(line) - len(known))


def test_summary_adds_up_and_shows_what_the_correction_is_for():
    generator = np.random.default_rng(0)
    lines = [[f"w{word}" for word in generator.zipf(1.3, 30) % 300] for _ in range(5000)]
    model = quick(lines, epochs=3)
    *bands, total = model.score_summary(lines)
    assert [band.ranks for band in bands] == ["1-10", "11-100", "101-300"]
    assert all(band.predicted == pytest.approx(band.observed, rel=0.15) for band in bands)
    assert model.score_summary(lines, raw=True)[0].predicted < 0.5 * bands[0].observed
    assert total.loss * total.predictions == pytest.approx(
        -sum(line.log_probability for line in model.score(lines))
    )
    assert total.perplexity == pytest.approx(np.exp(total.loss))


def test_models_without_a_tree_say_so():
    for model in vectors_only(["the", "a"], np.eye(2)), quick(SAMPLE, objective="negative"):
        for ask in model.predict, model.sample, model.score, partial(model.explain, "a"):
            with pytest.raises(w2v_hs.DataError, match="no tree"):
                ask([])


def test_info_shows_the_tree_and_drift(model):
    facts = model.info(write("new.txt", "king king king queen zzz\n"))
    tree = facts["tree"]
    assert (
        tree["entropy_bits"]
        <= tree["mean_path_length"]
        < min(tree["entropy_bits"] + 1, tree["balanced_path_length"])
    )
    assert facts["corpus"]["unknown_share"] == pytest.approx(0.2)
    assert facts["corpus"]["fresh_path_length"] == 1 < facts["corpus"]["mean_path_length"]


def test_commands(cli, model_file, model):
    best = model.predict("king", 2)
    assert [row[:2] + row[4:] for row in cli("predict", model_file, "king", "-k2").rows] == [
        ["1", best[0].word, "exact"],
        ["2", best[1].word, "exact"],
    ]
    assert sum(float(row[2]) for row in cli("predict", model_file, "king", "--all").rows) == pytest.approx(1)
    assert (
        len(cli("predict", model_file, "king", "--candidates", write("c", "crown\r\nnope\r\nparis")).rows)
        == 2
    )
    assert cli("explain", model_file, "crown", "--given", "king").rows[-1][0] == "correction"
    assert cli("sample", model_file, "king", "-n3", "--seed=2").out.split() == model.sample("king", 3, seed=2)
    scores = cli("score", model_file, "-", input=f"{LINES[0]}\r\n\r\nzzz").rows
    assert scores[1:] == [["2", "null", "0", "0"], ["3", "null", "0", "1"]]
    assert cli("score", model_file, SAMPLE, "--summary").rows[-1][0] == "all"
    assert "Did you mean 'king'" in cli("predict", model_file, "kign", status=1).err
