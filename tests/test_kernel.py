"""The tile and the windows against slow references."""

import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import fibonacci, random_tree

from w2v_hs.engine.huffman import huffman_tree
from w2v_hs.engine.table import NO_COPIES, MergePlan, Table
from w2v_hs.engine.targets import NoiseTargets
from w2v_hs.engine.worker import PLAIN, Chunk, Recipe, Task, Worker
from w2v_hs.kernels.jit import CPU_FEATURES
from w2v_hs.kernels.merge import HotRows, merge_hot_rows
from w2v_hs.kernels.simd import LANES
from w2v_hs.kernels.tile import MAX_INPUTS, MAX_STEPS
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.settings import Settings

PLAIN_SETTINGS = Settings(sample=0, fixed_window=True)


def set_up(settings, tree, counts=None, plan=NO_COPIES, recipe=PLAIN):
    n_words = 12 if tree is None else tree.n_words
    table = Table(n_words, n_words, settings.dim, 2, len(plan.rows))
    values = np.random.default_rng(0).normal(size=(table.shared, settings.dim))
    table.matrix[: table.shared, : settings.dim] = values / settings.dim**0.3
    counts = np.full(n_words, 5) if counts is None else counts
    task = Task.of(
        settings, counts, tree, np.arange(-2, n_words, dtype=np.int32), table.aliases(plan), recipe
    )
    return table, Worker(*table.view(1, plan), task)


def prepare(worker, ids, seed=0, epoch=0):
    return worker.prepare(Chunk(np.array(ids, np.int32), 0, 0, len(ids)), seed, epoch)


def window_loss(rows, settings, inputs, steps):
    hidden = rows[inputs]
    if settings.arch == "cbow":
        hidden = hidden.sum(axis=0, keepdims=True) / (len(inputs) if settings.context == "mean" else 1)
    return np.logaddexp(0, -(1 - 2 * (steps & 1)) * (hidden @ rows[steps >> 1].T)).sum(), hidden


def reference_step(rows, settings, inputs, steps, rate):
    total = 0
    while inputs:
        size = len(inputs) if settings.arch == "cbow" else max(1, min(len(inputs), MAX_INPUTS) // 2 * 2)
        tile, inputs = inputs[:size], inputs[size:]
        for piece in np.split(steps, range(MAX_STEPS, len(steps), MAX_STEPS)):
            loss, hidden = window_loss(rows, settings, tile, piece)
            errors = rate * (1 - (piece & 1) - 1 / (1 + np.exp(-hidden @ rows[piece >> 1].T)))
            gradient = np.zeros_like(hidden)
            for node, error in zip(piece >> 1, errors.T, strict=True):
                gradient += np.outer(error, rows[node])
                rows[node] += error @ hidden
            np.add.at(rows, tile, gradient)
            total += loss
    return total


def check_against_reference(settings, tree, lines, rate=0.05):
    table, worker = set_up(settings, tree)
    rows = table.matrix[: table.shared].astype(float)
    windows = prepare(worker, [word for line in lines for word in [*line, -1]])
    totals, expected, number = worker.learn(windows, rate, rate), 0, 0
    for line in lines:
        for i, word in enumerate(line):
            inputs = line[max(0, i - settings.window) : i] + line[i + 1 : i + 1 + settings.window]
            offsets, noise, _ = worker.lesson.paths
            steps = (
                noise[offsets[number] : offsets[number + 1]]
                if tree is None
                else tree.path(word) + 2 * tree.n_words
            )
            expected, number = expected + reference_step(rows, settings, inputs, steps, rate), number + 1
    np.testing.assert_allclose(table.matrix[: table.shared], rows, atol=2e-4)
    assert totals.loss == pytest.approx(expected, rel=1e-4)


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
    table, worker = set_up(settings, tree)
    before, steps = table.matrix[: table.shared, :7].astype(float), tree.path(2) + 12
    worker.learn(prepare(worker, [0, 1, 2, 1, 3])[2:3], 0.1, 0.1)
    for place in np.ndindex(before.shape):
        nudge = np.zeros_like(before)
        nudge[place] = 1e-6
        lower, higher = (
            window_loss(before + sign * nudge, settings, [0, 1, 1, 3], steps)[0] for sign in (-1, 1)
        )
        assert table.matrix[place] - before[place] == pytest.approx(0.1 * (lower - higher) / 2e-6, abs=1e-5)


def test_a_confidently_wrong_node_learns_and_counts():
    table, worker = set_up(replace(PLAIN_SETTINGS, dim=1), huffman_tree(np.array([2, 1])))
    table.word_vectors[:], table.node_vectors[0] = 10, 10  # word 0 is on the right
    assert worker.learn(prepare(worker, [0, 1])[:1], 0.1, 0.1).loss == pytest.approx(100)
    assert table.node_vectors[0, 0] == pytest.approx(9)


def test_private_rows_give_the_same_result_once_merged():
    settings, tree = replace(PLAIN_SETTINGS, dim=7), random_tree(9, np.random.default_rng(1))
    results = []
    for plan in NO_COPIES, MergePlan(np.int32([9, 0, 11]), np.array([2, 8, 64]), np.ones(3, np.float32)):
        table, worker = set_up(settings, tree, plan=plan)
        worker.learn(prepare(worker, [0, 3, 1, 0, 8, 2] * 5), 0.05, 0.05)
        worker.merge()
        results.append(table.matrix[: table.shared])
    np.testing.assert_allclose(*results, atol=1e-4)


def test_merge_leaves_out_what_others_did_and_damps_the_rest():
    shared, private, snapshot = np.float32([[1, 0]]), np.float32([[1, 2]]), np.float32([[0, 0]])
    one, merges = np.array([1]), np.array([3])  # two rivals have merged since this worker did
    merge_hot_rows(
        HotRows(shared, np.int32([0]), private, snapshot, np.float32([0.5]), one, merges, one.copy(), one), 1
    )
    assert shared.tolist() == private.tolist() == snapshot.tolist() == [[1, 1]]


def test_decay_shrinks_rows_at_the_stated_rate():
    settings, tree = replace(PLAIN_SETTINGS, dim=7, arch="cbow"), huffman_tree(np.array([2, 1]))
    table, worker = set_up(settings, tree, recipe=Recipe(decay=(100.0, 50.0)))
    before = table.matrix[:3, :7].copy()
    worker.learn(prepare(worker, [0, 1, -1, 1, 0, -1] * 400), 1e-6, 1e-6)
    # Every eighth window stands for eight, and here it always has word 1 as its input.
    np.testing.assert_allclose(table.matrix[:3, :7], before * np.exp([[0], [-0.16], [-0.08]]), atol=5e-3)


def test_windows_are_subsampled_shrunk_and_skipped_as_specified():
    counts, ids = np.array([90_000, 9_000, 1_000]), np.random.default_rng(0).integers(3, size=60_000)
    _, worker = set_up(Settings(dim=1, sample=0.01), huffman_tree(counts), counts, recipe=Recipe((0.25, 0.5)))
    n = len(prepare(worker, ids))
    words, before, _, skips, _ = (array[5:n] for array in worker.lesson.windows)
    np.testing.assert_allclose(keep_probabilities(counts, 0.01), [0.11652, 0.44444, 1], atol=1e-5)
    np.testing.assert_allclose(np.bincount(words) / np.bincount(ids), [0.11652, 0.44444, 1], atol=0.01)
    np.testing.assert_allclose(np.bincount(before) / n, [0, 0.2, 0.2, 0.2, 0.2, 0.2], atol=0.01)
    np.testing.assert_allclose(np.bincount(skips) / n, [0.25, 0.25, 0.5], atol=0.01)


def test_chunks_frame_the_same_windows_as_the_whole():
    counts, generator = np.array([900, 90, 10]), np.random.default_rng(0)
    ids = generator.choice([-2, -1, 0, 1, 2], 2000, p=[0.1, 0.02, 0.3, 0.3, 0.28]).astype(np.int32)
    _, worker = set_up(Settings(dim=1, sample=0.01), huffman_tree(counts), counts)

    def framed(begin, end):
        origin = max(0, begin - 100)
        span = worker.prepare(Chunk(ids[origin : end + 100], origin, begin - origin, end - origin), 7, 1)
        return np.array(worker.lesson.windows)[:, span]

    assert np.array_equal(framed(0, 2000), np.hstack([framed(at, at + 125) for at in range(0, 2000, 125)]))


def test_noise_follows_counts_to_the_three_quarters_and_avoids_the_target():
    counts = np.array([1000, 300, 20, 5, 1])
    _, (offsets, steps, _) = NoiseTargets(counts, 5, np.arange(5, dtype=np.int32)).paths(
        np.full(40_000, 1, np.int32), 3
    )
    assert (steps[offsets[:-1]] == 2).all()
    expected = counts**0.75 / (counts**0.75).sum() * [1, 0, 1, 1, 1]
    np.testing.assert_allclose(np.bincount(steps[steps & 1 == 1] >> 1) / 200_000, expected, atol=0.003)
