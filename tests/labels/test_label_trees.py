"""The wide tile and the search, against slow references."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import w2v_hs
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.labels.lines import Documents
from w2v_hs.labels.model import LabelModel, LabelTree
from w2v_hs.labels.search import CORNER
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.learning import Parameters, Recipe
from w2v_hs.model.vectors import Vocabulary, pack
from w2v_hs.trees.tree import Tree

N_WORDS = 12
TREES = {"flat": [0, 37], "deep": [0, 2, 5, 7, 9, 20, 21, 30, 44]}
cases = pytest.mark.parametrize(
    "shape, kind", [(shape, kind) for shape in TREES for kind in ("one", "several")]
)


def random_classifier(shape, kind, seed=0, dim=11):
    generator, tree = np.random.default_rng(seed), LabelTree(np.int32(TREES[shape]))
    counts = generator.integers(1, 50, tree.starts[-1] - tree.first_leaf)
    model = LabelModel(LabelSettings(dim=dim), multi_label=kind == "several")
    model.set_phrases([]).set_words(Vocabulary([f"w{n}" for n in range(N_WORDS)], np.ones(N_WORDS, int)))
    model.packed_labels = pack([f"l{n}" for n in range(len(counts))])
    model.label_counts, model.label_tree = counts, tree.starts
    model.word_vectors = np.float32(generator.normal(size=(N_WORDS, dim)) / 2)
    model.node_vectors = np.float32(generator.normal(size=(tree.starts[-1], dim)) / 2)
    model.word_weights, model.learnt = np.float32(generator.uniform(1, 5, N_WORDS)), np.ones(N_WORDS, bool)
    model.sharpness, model.priors = np.float32([1.3]), tree.priors(counts / counts.sum(), kind == "one")
    return model


def chances_of(scores, sharpness, exclusive):
    scaled = scores if exclusive else sharpness * scores
    clipped = (1 + np.hypot(scaled, CORNER) - np.hypot(scaled - 1, CORNER)) / 2
    odds = np.exp(sharpness * np.sqrt(clipped))
    return odds / odds.sum() if exclusive else clipped


def scores_of_children(model, rows, words):
    weights = {
        word: (1 + np.log(times)) * float(model.arrays["word_weights"][word])
        for word, times in Counter(words).items()
    }
    hidden = sum(weight * rows[word] for word, weight in weights.items()) / np.linalg.norm(
        [*weights.values()]
    )
    return rows[N_WORDS:] @ hidden + model.arrays["priors"]


def line_loss(model, rows, words, labels):
    """The modified Huber loss, as its author writes it: for margins of -1 to 1."""
    tree, scores = model.tree, scores_of_children(model, rows, words)
    true = np.isin(np.arange(len(scores)), [child for label in labels for child in tree.path(label)])
    margins = ((2 * scores - 1) * (2 * true - 1))[np.isin(tree.parents, tree.parents[true])]
    return np.where(margins < -1, -4 * margins, np.maximum(0, 1 - margins) ** 2).sum() / 8


def all_rows(model):
    return np.concatenate([model.word_vectors, model.node_vectors]).astype(float)


@cases
def test_a_step_follows_the_gradient_found_by_finite_differences(shape, kind):
    model, words, labels = (
        random_classifier(shape, kind),
        [3, 5, 3, 9],
        [4] if kind == "one" else [0, 4, 5, 30],
    )
    rows, rate = all_rows(model), 0.05
    loss, slopes = line_loss(model, rows, words, labels), np.empty(rows.shape)
    for at in np.ndindex(rows.shape):
        rows[at] += 1e-6
        slopes[at] = (line_loss(model, rows, words, labels) - loss) / 1e-6
        rows[at] -= 1e-6
    parameters = Parameters(N_WORDS, len(model.node_vectors), model.settings.dim, 1)
    parameters.load(model)
    examples = Documents(model, mock.Mock(held_out=lambda _: [False]))
    examples.recipe = Recipe()
    (worker,) = examples.workers(parameters)
    bags = w2v_hs.Classifier(model)._labeller.bags(
        np.int32([*(word + RESERVED_IDS for word in words), LINE_END])
    )
    bags = bags._replace(label_starts=np.array([0, len(labels)]), labels=np.int32(labels))
    with mock.patch("w2v_hs.labels.lines._LEAST_ERROR", 0.0):
        totals = worker.learn(worker.prepare(bags), rate)
    assert totals.loss == pytest.approx(loss, rel=1e-4)
    np.testing.assert_allclose(parameters.vectors - rows, -rate * slopes, atol=2e-6)


@cases
@given(
    st.integers(0, 99),
    st.lists(st.integers(0, N_WORDS - 1), min_size=1),
    st.integers(1, 50),
    st.sampled_from([None, 0.02, 0.3]),
)
def test_the_search_and_the_explanation_equal_brute_force(shape, kind, seed, words, k, threshold):
    model = random_classifier(shape, kind, seed)
    nodes = np.split(scores_of_children(model, all_rows(model), words), TREES[shape][1:-1])
    chances = np.concatenate([chances_of(scores, 1.3, kind == "one") for scores in nodes])
    expected = {name: chances[model.tree.path(label)].prod() for label, name in enumerate(model.labels)}
    best = [
        name
        for name in sorted(expected, key=expected.get, reverse=True)
        if expected[name] >= (threshold or 0)
    ]
    classifier, text = w2v_hs.Classifier(model), " ".join(f"w{word}" for word in words)
    found = classifier.classify(f"unknown {text}", k, threshold=threshold)
    for names in best[:k], dict(found):  # near ties may come in either order
        assert [chance for _, chance in found] == pytest.approx([expected[name] for name in names], rel=1e-4)
    assert classifier.explain("l5", text)[-1].log_probability == pytest.approx(
        np.log(expected["l5"]), abs=1e-4
    )
    assert kind == "several" or sum(expected.values()) == pytest.approx(1)


@pytest.mark.parametrize("n_labels, depth", [(300, 2), (5000, 3), (70_000, 4)])
def test_a_wide_tree_keeps_the_subtrees_of_a_binary_one(n_labels, depth):
    binary = Tree.balanced(n_labels)
    tree, order = LabelTree.from_balanced(binary)
    codes = binary.codes()
    assert [codes[label] for label in order] == sorted(codes)
    assert tree.is_valid(tree.first_leaf + n_labels)
    assert len(tree.path(0)) == len(tree.path(n_labels - 1)) == depth
    assert {codes[label][:2] for label in order[tree.labels_under(0)]} == {"00"}
