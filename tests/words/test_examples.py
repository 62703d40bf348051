"""From token ids to examples, and from their targets to paths."""

from contextlib import closing
from itertools import chain
from unittest import mock

import numpy as np
from helpers import counted_model, prepare, set_up_worker, whole_chunk

from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.learning import Recipe
from w2v_hs.model.vectors import keep_probabilities
from w2v_hs.text.spool import EncodedCorpus, Spool
from w2v_hs.trees.building import huffman_tree
from w2v_hs.words.settings import WordSettings
from w2v_hs.words.windows import Windows


def test_windows_are_subsampled_shrunk_and_skipped_as_specified():
    counts, words = np.array([90_000, 9_000, 1_000]), np.random.default_rng(0).integers(3, size=60_000)
    _, worker = set_up_worker(
        WordSettings(dim=1, sample=0.01), huffman_tree(counts), counts, level_shares=(0.25, 0.5)
    )
    n, columns = len(prepare(worker, words)), worker.batch.columns
    np.testing.assert_allclose(keep_probabilities(counts, 0.01), [0.11652, 0.44444, 1], atol=1e-5)
    np.testing.assert_allclose(
        np.bincount(columns.targets[:n]) / np.bincount(words), [0.11652, 0.44444, 1], atol=0.01
    )
    np.testing.assert_allclose(np.bincount(columns.sizes[5 : n - 5]) / n, [0, *[0, 0.2] * 5], atol=0.01)
    skips = worker.batch.paths.skips[columns.draws[:n]]
    np.testing.assert_allclose(np.bincount(skips) / n, [0.25, 0.25, 0.5], atol=0.01)


def examples_of(worker, chunks):
    chosen = worker.prepare(chunks, 7, 1)
    inputs, begins, sizes, gaps, _, targets, draws = worker.batch.columns
    places = ([at + (at >= gaps[i]) for at in range(begins[i], begins[i] + sizes[i])] for i in chosen)
    return [
        (inputs[own].tolist(), targets[i], draws[i]) for i, own in zip(chosen, places, strict=True) if own
    ]


def test_chunks_frame_the_same_examples_as_the_whole():
    counts, recipe = np.array([900, 90, 10]), Recipe(full_inputs=20)
    ids = np.random.default_rng(0).choice([0, 2, 3, 4], 2000).astype(np.int32)
    ids[::71] = LINE_END
    _, worker = set_up_worker(WordSettings(dim=1, sample=0.01), huffman_tree(counts), counts, recipe=recipe)
    with closing(Spool(None)) as spool:
        spool.append(ids[1:].copy())
        corpus = EncodedCorpus(spool, None, counts, 0, [])
        bounds = corpus.chunk_bounds(np.arange(16), 16, margin=100)
        in_parts = [examples_of(worker, corpus.read(part)) for part in np.split(bounds, [1, 9])]
    assert examples_of(worker, whole_chunk(ids[1:])) == list(chain.from_iterable(in_parts))


def test_frequent_words_are_thinned_as_inputs_but_not_as_targets():
    counts, words = np.array([1600, 400, 50]), np.random.default_rng(0).integers(3, size=30_000)
    settings = WordSettings(dim=1, sample=0, window=1)
    _, worker = set_up_worker(settings, huffman_tree(counts), counts, recipe=Recipe(full_inputs=100))
    examples = examples_of(worker, whole_chunk(np.int32(words) + RESERVED_IDS))
    inputs = np.bincount([word for own, _, _ in examples for word in own])
    np.testing.assert_allclose(inputs / np.bincount(words) / 2, [0.25, 0.5, 1], atol=0.02)
    targets = np.bincount([target for own, target, _ in examples for _ in own])
    np.testing.assert_allclose(targets / targets.sum(), 1 / 3, atol=0.01)


def test_rows_with_fewer_examples_learn_faster_at_any_size_of_corpus():
    counts, recipe = np.array([9_999_299, 700, 1]), Recipe(pace_powers=(-0.5, 0))
    for scale in 1, 1000:
        paces = recipe.paces(scale * counts, scale * counts, huffman_tree(counts).sum_up(scale * counts))
        np.testing.assert_allclose(paces, [(700 / 9_999_299) ** 0.5, 1, 3, 1, 1], rtol=1e-5)


def test_a_nodes_traffic_is_the_share_of_examples_that_reach_it():
    model = counted_model(WordSettings(), counts := np.array([4, 2, 1, 1]))
    model.set_tree(huffman_tree(counts))
    with mock.patch.object(Recipe, "level_shares", return_value=(0.5,)):
        assert Windows(model).node_uses(counts / 8)[1].tolist() == [0.5, 0.5, 0.25]


def test_noise_follows_counts_to_the_three_quarters_and_avoids_the_target():
    counts = np.array([1000, 300, 20, 5, 1])
    route = Windows(counted_model(WordSettings(objective="negative"), counts)).locate(np.int32(range(5)))
    _, (offsets, steps, *_) = route(np.full(40_000, 1, np.int32), 3)
    assert (steps[offsets[:-1]] == 2).all()
    expected = counts**0.75 / (counts**0.75).sum() * [1, 0, 1, 1, 1]
    np.testing.assert_allclose(np.bincount(steps[steps & 1 == 1] >> 1) / 200_000, expected, atol=0.003)
