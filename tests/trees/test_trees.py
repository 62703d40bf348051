import heapq
import itertools

import numba
import numpy as np
import pytest
from helpers import fibonacci, random_tree
from hypothesis import given
from hypothesis import strategies as st

from w2v_hs.errors import ignore
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.trees.building import _sort, huffman_tree, regroup
from w2v_hs.trees.tree import Tree

COUNTS = st.lists(st.integers(1, 5) | st.integers(1, 3 * 10**9), min_size=2, max_size=80).map(np.array)


def regrouped(tree, vectors, threads=1):
    vectors, points = np.float32(vectors), aligned_zeros(*np.shape(vectors))
    return regroup(tree, vectors, np.full(len(vectors), 100.0), points, threads, ignore)


def test_worked_example():
    counts = np.array([5, 7, 2, 13])
    assert huffman_tree(counts).codes() == ["111", "10", "110", "0"]
    assert huffman_tree(counts).lengths @ counts == 48
    assert Tree.balanced(4).lengths @ counts == 54


@given(COUNTS)
def test_huffman_is_optimal(counts):
    heap, cost = sorted(counts.tolist()), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        cost += joined
    tree = huffman_tree(counts)
    assert tree.is_valid()
    assert tree.lengths @ counts == cost


@pytest.mark.parametrize("n_words", [2, 3, 8, 1000])
def test_balanced_tree_gives_frequent_words_the_shorter_paths(n_words):
    tree = Tree.balanced(n_words)
    assert tree.is_valid()
    assert np.ptp(tree.lengths) <= 1
    assert (np.diff(tree.lengths) >= 0).all()


@given(st.integers(2, 60), st.integers(0, 1000))
def test_paths_codes_and_sums_agree(n_words, seed):
    tree = random_tree(n_words, np.random.default_rng(seed))
    paths = [tree.path(word) for word in range(n_words)]
    assert tree.codes() == ["".join(str(link & 1) for link in path) for path in paths]
    assert tree.lengths.tolist() == [len(path) for path in paths]
    assert np.array_equal(tree.sum_up(np.ones(n_words)), np.bincount(np.concatenate(paths) >> 1))


@pytest.mark.parametrize(
    "children", [[[0, -1]], [[-1, -1]], [[-1, -3]], [[1, -1], [1, -2]], [[5, -1], [-2, -3]]]
)
def test_invalid_trees(children):
    assert not Tree(np.int32(children)).is_valid()


@given(COUNTS | st.just(fibonacci(70)), st.integers(0, 1000), st.sampled_from([0, 1]))
def test_regrouping_keeps_every_code_length(counts, seed, spread):
    tree = huffman_tree(counts)
    learned = regrouped(tree, spread * np.random.default_rng(seed).normal(size=(len(counts), 5)))
    assert learned.is_valid()
    assert np.array_equal(learned.lengths, tree.lengths)


def test_regrouping_finds_planted_groups_with_any_number_of_threads():
    generator = np.random.default_rng(0)
    groups = generator.permutation(2**15) % 4
    vectors = np.array([[3, 1], [3, -1], [-3, 1], [-3, -1]])[groups] + generator.normal(0, 0.1, (2**15, 2))
    one, three = (regrouped(Tree.balanced(2**15), vectors, threads) for threads in (1, 3))
    assert len({(code[:2], group) for code, group in zip(one.codes(), groups, strict=True)}) == 4
    assert np.array_equal(one.children, three.children)


def test_the_splitter_sorts_as_numpy_does():
    sort, generator = numba.njit(lambda *arguments: _sort(*arguments)), np.random.default_rng(0)
    for size, spread in itertools.product([0, 1, 48, 49, 3000], [3, 2**31]):
        keys = generator.integers(-spread, spread, size) << 32 | np.arange(size)
        expected = np.sort(keys)
        sort(keys, np.empty_like(keys), np.empty(256, np.int64))
        assert np.array_equal(keys, expected)
