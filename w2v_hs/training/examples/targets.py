"""From an example's target to the binary decisions that predict it."""

from typing import Protocol

import numpy as np

from w2v_hs.kernels.batch import DRAWS, Paths
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.trees.tree import Tree

_CACHED_LEVELS = 9  # the top 511 nodes stay in the nearest caches by themselves


class Targets(Protocol):
    def sum_up(self, counts: np.ndarray) -> np.ndarray:
        """How many examples each node is on the right way for, given how many have each target."""

    def traffic(self, shares: np.ndarray) -> np.ndarray:
        """How often an example writes each node, given the share of examples that has each target."""

    def locate(self, rows: np.ndarray) -> None:
        """Learn each node's row number. This comes before any example."""


class PathTargets(Targets, Protocol):
    def paths(self, targets: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        """For each of the targets the number of a path, and the paths."""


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
