"""From token ids to examples, and from their targets to paths."""

import numpy as np
from helpers import prepare, set_up_worker

from w2v_hs.corpus.encoded import Chunk
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.settings import Settings
from w2v_hs.training.examples.noise import NoiseTargets
from w2v_hs.training.examples.targets import TreeTargets
from w2v_hs.trees.huffman import huffman_tree


def test_windows_are_subsampled_shrunk_and_skipped_as_specified():
    counts, words = np.array([90_000, 9_000, 1_000]), np.random.default_rng(0).integers(3, size=60_000)
    _, worker = set_up_worker(
        Settings(dim=1, sample=0.01), huffman_tree(counts), counts, level_shares=(0.25, 0.5)
    )
    n, columns = len(prepare(worker, words)), worker.batch.columns
    np.testing.assert_allclose(keep_probabilities(counts, 0.01), [0.11652, 0.44444, 1], atol=1e-5)
    np.testing.assert_allclose(
        np.bincount(columns.targets[:n]) / np.bincount(words), [0.11652, 0.44444, 1], atol=0.01
    )
    np.testing.assert_allclose(np.bincount(columns.sizes[5 : n - 5]) / n, [0, *[0, 0.2] * 5], atol=0.01)
    skips = worker.batch.paths.skips[columns.draws[:n]]
    np.testing.assert_allclose(np.bincount(skips) / n, [0.25, 0.25, 0.5], atol=0.01)


def test_chunks_frame_the_same_examples_as_the_whole():
    counts = np.array([900, 90, 10])
    ids = np.random.default_rng(0).choice(5, 2000, p=[0.1, 0.02, 0.3, 0.3, 0.28]).astype(np.int32)
    _, worker = set_up_worker(Settings(dim=1, sample=0.01), huffman_tree(counts), counts)

    def framed(begin, end):
        origin = max(0, begin - 100)
        chosen = worker.prepare(Chunk(ids[origin : end + 100], origin, begin - origin, end - origin), 7, 1)
        inputs, begins, sizes, gaps, targets, draws = worker.batch.columns
        places = ([at + (at >= gaps[i]) for at in range(begins[i], begins[i] + sizes[i])] for i in chosen)
        return [(inputs[own].tolist(), targets[i], draws[i]) for i, own in zip(chosen, places, strict=True)]

    assert framed(0, 2000) == [example for at in range(0, 2000, 125) for example in framed(at, at + 125)]


def test_a_nodes_traffic_is_the_share_of_examples_that_reach_it():
    targets = TreeTargets(huffman_tree(np.array([4, 2, 1, 1])), level_shares=(0.5,))
    assert targets.traffic(np.array([4, 2, 1, 1]) / 8).tolist() == [0.5, 0.5, 0.25]


def test_noise_follows_counts_to_the_three_quarters_and_avoids_the_target():
    counts = np.array([1000, 300, 20, 5, 1])
    targets = NoiseTargets(counts, 5)
    targets.locate(np.arange(5, dtype=np.int32))
    _, (offsets, steps, *_) = targets.paths(np.full(40_000, 1, np.int32), 3)
    assert (steps[offsets[:-1]] == 2).all()
    expected = counts**0.75 / (counts**0.75).sum() * [1, 0, 1, 1, 1]
    np.testing.assert_allclose(np.bincount(steps[steps & 1 == 1] >> 1) / 200_000, expected, atol=0.003)
