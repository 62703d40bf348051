"""The gradient step against slow references."""

import os
import platform
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from helpers import fibonacci, made_model, prepare, random_tree, set_up_worker

from w2v_hs.kernels.jit import CPU_FEATURES
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.kernels.sgd import pool_examples
from w2v_hs.kernels.simd import LANES
from w2v_hs.kernels.tile import MAX_INPUTS, MAX_STEPS
from w2v_hs.learning import NO_COPIES, MergePlan, Recipe
from w2v_hs.trees.building import huffman_tree
from w2v_hs.trees.tree import Tree
from w2v_hs.words.settings import WordSettings

PLAIN_SETTINGS = WordSettings(sample=0, fixed_window=True)


def window_loss(rows, settings, inputs, steps):
    hidden = rows[inputs]
    if settings.arch == "cbow":
        hidden = hidden.sum(axis=0, keepdims=True) / (len(inputs) if settings.context == "mean" else 1)
    return np.logaddexp(0, -(1 - 2 * (steps & 1)) * (hidden @ rows[steps >> 1].T)).sum(), hidden


def reference_step(rows, settings, inputs, steps, rate, paces):
    total = 0
    while inputs:
        size = len(inputs) if settings.arch == "cbow" else MAX_INPUTS
        tile, inputs = inputs[:size], inputs[size:]
        for piece in np.split(steps, range(MAX_STEPS, len(steps), MAX_STEPS)):
            loss, hidden = window_loss(rows, settings, tile, piece)
            errors = rate * (1 - (piece & 1) - 1 / (1 + np.exp(-hidden @ rows[piece >> 1].T)))
            gradient = np.zeros_like(hidden)
            for node, error in zip(piece >> 1, errors.T, strict=True):
                gradient += np.outer(error, rows[node])
                rows[node] += paces[node] * error @ hidden
            np.add.at(rows, tile, paces[tile, None] * gradient)
            total += loss
    return total


def check_against_reference(settings, tree, lines, rate=0.05, thinned=(), paces=1.0, level_shares=()):
    """The `thinned` words are so frequent that they are never inputs."""
    counts = np.array([10**6 if word in thinned else 1 for word in range(tree.n_words if tree else 12)])
    recipe = mock.Mock(decay=(0.0, 0.0), backward=1.0, input_shares=lambda uses: 1.0 * (uses == 1))
    parameters, worker = set_up_worker(settings, tree, counts, NO_COPIES, recipe, level_shares, paces)
    rows, paces = (
        parameters.matrix[: parameters.shared].astype(float),
        np.broadcast_to(paces, parameters.shared),
    )
    totals = worker.learn(prepare(worker, [word for line in lines for word in [*line, -1]]), rate)
    offsets, noise, skips, _ = worker.batch.paths
    expected = predictions = 0
    for number, (line, i) in enumerate((own, at) for own in lines for at in range(len(own))):
        near = line[max(0, i - settings.window) : i] + line[i + 1 : i + 1 + settings.window]
        inputs, skip = (
            [word for word in near if word not in thinned],
            skips[worker.batch.columns.draws[number]],
        )
        steps = (
            tree.path(line[i]) + 2 * tree.n_words if tree else noise[offsets[number] : offsets[number + 1]]
        )
        expected += reference_step(rows, settings, inputs, steps[skip:], rate, paces) * (skip == 0)
        predictions += (len(inputs) if settings.arch == "skipgram" else bool(inputs)) * (skip == 0)
    np.testing.assert_allclose(parameters.matrix[: parameters.shared], rows, atol=2e-4)
    assert (totals.loss, totals.predictions) == (pytest.approx(expected, rel=1e-4), predictions)


@pytest.mark.parametrize("dim", [7, 100])
@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
def test_thinned_paced_and_skipped_tiles_match_reference(dim, arch):
    generator = np.random.default_rng(dim)
    lines = [generator.integers(9, size=length).tolist() for length in range(1, 20)] + [[0, 3, 0], [0, 0]]
    settings, paces = replace(PLAIN_SETTINGS, dim=dim, arch=arch, window=8), generator.uniform(0.1, 3, 18)
    check_against_reference(settings, random_tree(9, generator), lines, 0.005, (0, 3, 6), paces, (0.5, 0.75))


@pytest.mark.parametrize("dim", [1, 7, 100, 301])
@pytest.mark.parametrize("arch, context", [("skipgram", "mean"), ("cbow", "mean"), ("cbow", "sum")])
def test_tile_matches_reference(dim, arch, context):
    generator = np.random.default_rng(dim)
    lines = [generator.integers(9, size=length).tolist() for length in (1, 2, 3, 16)] + [[4, 4, 4, 4, 4]]
    settings = replace(PLAIN_SETTINGS, dim=dim, arch=arch, context=context, window=7)
    check_against_reference(settings, random_tree(9, generator), lines, 0.05 if context == "mean" else 0.002)


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
def test_path_of_depth_69(arch):
    check_against_reference(
        replace(PLAIN_SETTINGS, dim=7, arch=arch), huffman_tree(fibonacci(70)), [[69, 0, 68, 37]]
    )


@pytest.mark.parametrize("arch", ["skipgram", "cbow"])
def test_negative_sampling_with_repeated_noise(arch):
    settings = replace(PLAIN_SETTINGS, dim=7, arch=arch, objective="negative", negative=20)
    check_against_reference(settings, None, [[0, 1, 2, 1, 5, 11]])


@pytest.mark.parametrize("cpu, features, lanes", [("haswell", "+avx2,+fma", 8), ("generic", "", 4)])
def test_narrower_vectors(cpu, features, lanes):
    if lanes >= LANES or (
        features and (platform.machine() not in ("x86_64", "AMD64") or "+avx2" not in CPU_FEATURES)
    ):
        pytest.skip("the other tests cover this width, or this CPU lacks it")
    code = f"import pytest, w2v_hs.kernels.simd as s; assert s.LANES == {lanes}; "
    arguments = [__file__, "-k", "reference or depth or noise", "-p", "no:cacheprovider"]
    code += f"raise SystemExit(pytest.main({arguments!r}))"
    environment = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("arch, context", [("skipgram", "mean"), ("cbow", "sum")])
def test_update_is_the_gradient_by_finite_differences(arch, context):
    settings = replace(PLAIN_SETTINGS, dim=7, arch=arch, context=context)
    tree = random_tree(6, np.random.default_rng(1))
    parameters, worker = set_up_worker(settings, tree)
    before, steps = parameters.matrix[: parameters.shared, :7].astype(float), tree.path(2) + 12
    worker.learn(prepare(worker, [0, 1, 2, 1, 3])[2:3], 0.1)
    for place in np.ndindex(before.shape):
        nudge = np.zeros_like(before)
        nudge[place] = 1e-6
        lower, higher = (
            window_loss(before + sign * nudge, settings, [0, 1, 1, 3], steps)[0] for sign in (-1, 1)
        )
        assert parameters.matrix[place] - before[place] == pytest.approx(
            0.1 * (lower - higher) / 2e-6, abs=1e-5
        )


def test_a_confidently_wrong_node_learns_and_counts():
    parameters, worker = set_up_worker(replace(PLAIN_SETTINGS, dim=1), huffman_tree(np.array([2, 1])))
    parameters.word_vectors[:], parameters.node_vectors[0] = 10, 10  # word 0 is on the right
    assert worker.learn(prepare(worker, [0, 1])[:1], 0.1).loss == pytest.approx(100)
    assert parameters.node_vectors[0, 0] == pytest.approx(9)


def test_private_rows_give_the_same_result_once_merged():
    settings, tree = replace(PLAIN_SETTINGS, dim=7), random_tree(9, np.random.default_rng(1))
    results = []
    for plan in NO_COPIES, MergePlan(np.int32([9, 0, 11]), np.array([2, 8, 64]), np.ones(3, np.float32)):
        parameters, worker = set_up_worker(settings, tree, plan=plan, paces=np.linspace(0.5, 2, 18))
        worker.learn(prepare(worker, [0, 3, 1, 0, 8, 2] * 5), 0.05)
        worker.merge()
        results.append(parameters.matrix[: parameters.shared])
    np.testing.assert_allclose(*results, atol=1e-4)


def test_decay_shrinks_rows_at_the_stated_rate():
    settings, tree = replace(PLAIN_SETTINGS, dim=7, arch="cbow"), huffman_tree(np.array([2, 1]))
    parameters, worker = set_up_worker(settings, tree, recipe=Recipe(decay=(100.0, 50.0)))
    before = parameters.matrix[:3, :7].copy()
    worker.learn(prepare(worker, [0, 1, -1, 1, 0, -1] * 400), 1e-6)
    # Every 32nd window stands for 32, and here it always has word 1 as its input.
    np.testing.assert_allclose(parameters.matrix[:3, :7], before * np.exp([[0], [-0.16], [-0.08]]), atol=5e-3)


@pytest.mark.parametrize("context", ["mean", "sum"])
def test_pooling_alone_agrees_with_what_queries_use(context):
    settings = replace(PLAIN_SETTINGS, dim=7, arch="cbow", context=context, window=2)
    parameters, worker = set_up_worker(settings, random_tree(6, np.random.default_rng(1)))
    prepare(worker, [0, 1, 2, 1, 3, 5])
    inputs = parameters.word_vectors[[0, 1, 1, 3]]
    expected = inputs.sum(axis=0, keepdims=True) / (4 if context == "mean" else 1)
    pooled = aligned_zeros(1, 7)
    pool_examples(worker.rows, worker.batch, np.array([2]), pooled)
    np.testing.assert_allclose(pooled[:, :7], expected, atol=1e-6)
    model = made_model(Tree.balanced(6), np.zeros((6, 7)), np.zeros((5, 7)), arch="cbow", context=context)
    np.testing.assert_allclose(model._predictor.given(inputs, raw=True).hidden, expected, atol=1e-6)
