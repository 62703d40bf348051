"""From an example's target to the binary decisions that predict it: a path, or the target and noise words."""

from collections.abc import Callable

import numpy as np

from w2v_hs.kernels.helpers import ALWAYS, bit_field, random_bits
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.sgd import DRAWS, Paths
from w2v_hs.kernels.simd import prefetch
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.trees.tree import Tree

_CACHED_LEVELS = 9  # the top 511 nodes stay in the nearest caches by themselves
_DRAWS_AHEAD = 32

Router = Callable[[np.ndarray, int], tuple[np.ndarray, Paths]]
"""Given some targets and a seed, it returns the number of each one's path, and the paths."""


def tree_router(tree: Tree, level_shares: tuple[float, ...], rows: np.ndarray) -> Router:
    """Hierarchical softmax: a target is its path from the root. For `level_shares`, see `Recipe`."""
    offsets = np.concatenate([[0], np.cumsum(tree.lengths, dtype=np.int64)])
    steps = np.zeros(offsets[-1] + STEP_PADDING, np.int32)
    _write_paths(tree.children, rows, offsets, steps, np.empty((2, len(tree.levels)), np.int32))
    skips = np.searchsorted(level_shares, (np.arange(DRAWS) + 0.5) / DRAWS)
    paths = Paths(offsets, steps, skips.astype(np.int32), _CACHED_LEVELS)
    return lambda targets, seed: (targets, paths)


@kernel
def _write_paths(
    children: np.ndarray, node_rows: np.ndarray, offsets: np.ndarray, steps: np.ndarray, trail: np.ndarray
) -> None:
    """Fill each word's steps, root first, in one walk of the tree.

    `trail` is int32 (2, the longest path) scratch, for the links and the steps from the root to here.
    A link is 2 * node, plus 1 for its right branch.
    """
    links, path = trail[0], trail[1]
    depth = links[0] = 0
    while depth >= 0:
        node, side = links[depth] >> 1, links[depth] & 1
        child, path[depth] = children[node, side], 2 * node_rows[node] + side
        if child >= 0:
            depth += 1
            links[depth] = 2 * child
            continue
        start = offsets[~child]
        for level in range(depth + 1):
            steps[np.uint64(start + level)] = path[level]
        while depth >= 0 and links[depth] & 1:
            depth -= 1
        if depth >= 0:
            links[depth] += 1


def noise_router(chances: np.ndarray, n_noise: int, rows: np.ndarray) -> Router:
    """Negative sampling: each example draws fresh noise words, which all its inputs share."""

    def route(targets: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        steps = np.zeros(len(targets) * (n_noise + 1) + STEP_PADDING, np.int32)
        paths = Paths(np.empty(len(targets) + 1, np.int64), steps)
        _draw_noise(targets, n_noise, table, seed, paths)
        return np.arange(len(targets), dtype=np.int32), paths

    table = np.empty((len(chances), 3), np.uint32)
    _build_alias_table(chances * len(chances), rows, table, np.empty(len(chances), np.int32))
    return route


@kernel
def _build_alias_table(weights: np.ndarray, rows: np.ndarray, table: np.ndarray, stack: np.ndarray) -> None:
    """Vose's alias method: table[i] = (the chance of word i out of ALWAYS, its row, the other word's row).

    `weights` average 1 and are overwritten. In the scratch `stack`, light words grow from the start
    and heavy ones from the end.
    """
    light, heavy = 0, len(weights)
    for word in range(len(weights)):
        table[word, 0], table[word, 1], table[word, 2] = ALWAYS, rows[word], rows[word]
        if weights[word] < 1:
            stack[light] = word
            light += 1
        else:
            heavy -= 1
            stack[heavy] = word
    while light > 0 and heavy < len(weights):
        word, donor = stack[light - 1], stack[heavy]
        table[word, 0], table[word, 2] = weights[word] * ALWAYS, rows[donor]
        weights[donor] -= 1 - weights[word]
        if weights[donor] < 1:
            stack[light - 1] = donor
            heavy += 1
        else:
            light -= 1


@kernel
def _draw_noise(words: np.ndarray, n_noise: int, table: np.ndarray, seed: int, paths: Paths) -> None:
    """Make path i for words[i]: that word going left, then noise words other than it going right."""
    offsets, steps = paths.offsets, paths.steps
    end = 0
    for i in range(len(words)):
        target = table[np.uint32(words[i]), 1]
        offsets[i], steps[end] = end, 2 * target
        end += 1
        for draw in range(i * n_noise, (i + 1) * n_noise):
            prefetch(table, 3 * _slot(random_bits(seed, draw + _DRAWS_AHEAD), table))
            bits = random_bits(seed, draw)
            slot = np.uint64(_slot(bits, table))
            noise = table[slot, np.uint64(1 + (bit_field(bits, 33, 31) >= table[slot, 0]))]
            steps[np.uint64(end)] = 2 * noise + 1
            end += noise != target
    offsets[len(words)] = end


@helper
def _slot(bits: np.uint64, table: np.ndarray) -> np.int64:
    return bit_field(bits, 0, 33) * len(table) >> 33
