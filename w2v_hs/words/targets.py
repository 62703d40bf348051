"""From an example's target to the binary decisions that predict it: a path, or the target and noise words."""

import numpy as np

from w2v_hs.kernels.helpers import ALWAYS, bit_field, random_bits
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import DRAWS, Paths
from w2v_hs.kernels.simd import prefetch
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.trees.tree import Tree

_CACHED_LEVELS = 9  # the top 511 nodes stay in the nearest caches by themselves
_DRAWS_AHEAD = 32  # draws

type PathTargets = TreeTargets | NoiseTargets


class TreeTargets:
    """Hierarchical softmax: a target is its path from the root.

    `level_shares` is the share of the examples that train each level from the root. Deeper ones get all.
    """

    def __init__(self, tree: Tree, level_shares: tuple[float, ...] = ()) -> None:
        self._tree, self._level_shares = tree, level_shares

    def sum_up(self, counts: np.ndarray) -> np.ndarray:
        return self._tree.sum_up(counts)

    def traffic(self, shares: np.ndarray) -> np.ndarray:
        nodes = self._tree.sum_up(shares)
        for level, share in zip(self._tree.levels, self._level_shares, strict=False):
            nodes[level] *= share
        return nodes

    def locate(self, rows: np.ndarray) -> None:
        tree = self._tree
        offsets = np.concatenate([[0], np.cumsum(tree.lengths, dtype=np.int64)])
        steps = np.zeros(offsets[-1] + STEP_PADDING, np.int32)
        _write_paths(tree.children, rows, offsets, steps, np.empty((2, len(tree.levels)), np.int32))
        skips = np.searchsorted(self._level_shares, (np.arange(DRAWS) + 0.5) / DRAWS)
        self._paths = Paths(offsets, steps, skips.astype(np.int32), _CACHED_LEVELS)

    def paths(self, targets: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        """For each of the targets the number of a path, and the paths."""
        return targets, self._paths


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


class NoiseTargets:
    """`Targets` with fresh noise words for each example, which all its inputs share."""

    def __init__(self, counts: np.ndarray, n_noise: int) -> None:
        weights = counts**0.75
        self._chances, self._n_noise = weights / weights.sum(), n_noise

    def sum_up(self, counts: np.ndarray) -> np.ndarray:
        return counts

    def traffic(self, shares: np.ndarray) -> np.ndarray:
        return shares + self._n_noise * self._chances

    def locate(self, rows: np.ndarray) -> None:
        size = len(self._chances)
        self._table = np.empty((size, 3), np.uint32)
        _build_alias_table(self._chances * size, rows, self._table, np.empty(size, np.int32))

    def paths(self, targets: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        steps = np.zeros(len(targets) * (self._n_noise + 1) + STEP_PADDING, np.int32)
        paths = Paths(np.empty(len(targets) + 1, np.int64), steps)
        _draw_noise(targets, self._n_noise, self._table, seed, paths)
        return np.arange(len(targets), dtype=np.int32), paths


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
