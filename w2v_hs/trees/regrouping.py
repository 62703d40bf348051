"""The learned tree: Huffman's code lengths, with similar words sharing subtrees.

Huffman's algorithm fixes only how long each word's path is. Any tree with those lengths is as optimal
a code and costs the same to train, but one whose nodes ask meaningful questions teaches better vectors.
"""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

import numpy as np

from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.matrices import inverse_norms
from w2v_hs.parallel import ThreadPool
from w2v_hs.trees.splitting import Regrouping, Scratch, split_groups
from w2v_hs.trees.tree import Tree

_WORDS_PER_CALL = 16_384
_MAX_STEPS = 4
_TOKENS_PER_STEP = 10  # for each word. Vectors from less text are too rough to deserve careful splits


def regroup(
    tree: Tree,
    vectors: np.ndarray,
    counts: np.ndarray,
    points: np.ndarray,
    threads: int,
    should_stop: Callable[[int], bool],
) -> Tree | None:
    """Group the words by their vectors. `points` is scratch, with a zero-padded row for each.

    `should_stop` is told how many words have been placed. If it says so, the result is None.
    """
    job = _prepare(tree, vectors, counts, points)

    def split(group: np.ndarray) -> tuple[np.ndarray, int]:
        stack = np.tile(group, (len(tree.levels) + 1, 1))
        scratch = Scratch(aligned_zeros(4, job.points.shape[1]), np.empty(256, np.int64))
        left = stack[: split_groups(job, stack, _WORDS_PER_CALL, scratch)]
        return left, int(group[1] - group[0] - (left[:, 1] - left[:, 0]).sum())

    with ThreadPool(threads) as pool:
        waiting, placed = [np.array([0, tree.n_words, 0, 0])], 0
        busy = set[Future[tuple[np.ndarray, int]]]()
        while waiting or busy:
            if should_stop(placed):
                return None
            while waiting and len(busy) < 2 * threads:
                busy.add(pool.submit(split, waiting.pop()))
            done, busy = wait(busy, return_when=FIRST_COMPLETED)
            for groups, words in (call.result() for call in done):
                waiting, placed = [*waiting, *groups], placed + words
    return Tree(job.children)


def _prepare(tree: Tree, vectors: np.ndarray, counts: np.ndarray, points: np.ndarray) -> Regrouping:
    """Points are centred directions, weighted by the square root of frequency."""
    n_words, dim = vectors.shape
    mass = np.sqrt(counts / counts.max()).astype(np.float32)
    np.subtract(vectors, np.einsum("i,ij->j", mass, vectors) / mass.sum(), out=points[:, :dim])
    points *= inverse_norms(points)[:, None]
    words = np.argsort(tree.lengths, kind="stable")
    spare, items = np.empty(n_words, np.int64), np.empty(2 * n_words, np.int64)
    steps = int(np.clip(counts.mean() / _TOKENS_PER_STEP, 1, _MAX_STEPS))
    return Regrouping(points, mass, tree.lengths, words, np.empty_like(tree.children), spare, items, steps)
