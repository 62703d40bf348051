"""What a window predicts: its word's path in the tree, or its word against noise."""

import numpy as np

from w2v_hs.kernels.noise import build_alias_table, draw_noise
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.kernels.trees import write_paths
from w2v_hs.kernels.windows import Paths
from w2v_hs.model.tree import Tree

_CACHED_LEVELS = 7  # the top 127 nodes stay in the nearest caches by themselves


class TreeTargets:
    """Every word's path, listed once. `node_rows` gives each node's row number."""

    def __init__(self, tree: Tree, node_rows: np.ndarray) -> None:
        offsets = np.concatenate([[0], np.cumsum(tree.lengths, dtype=np.int64)])
        steps = np.zeros(offsets[-1] + STEP_PADDING, np.int32)
        write_paths(tree.children, node_rows, offsets, steps, np.empty((2, len(tree.levels)), np.int32))
        self._paths = Paths(offsets, steps, _CACHED_LEVELS)

    def paths(self, words: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        """For each of the words the number of a path, and the paths."""
        return words, self._paths


class NoiseTargets:
    """Fresh noise words for each window, which all its inputs share."""

    def __init__(self, counts: np.ndarray, n_noise: int, output_rows: np.ndarray) -> None:
        self._n_noise = n_noise
        self._table = np.empty((len(counts), 3), np.uint32)
        weights = noise_distribution(counts) * len(counts)
        build_alias_table(weights, output_rows, self._table, np.empty(len(counts), np.int32))

    def paths(self, words: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        steps = np.zeros(len(words) * (self._n_noise + 1) + STEP_PADDING, np.int32)
        paths = Paths(np.empty(len(words) + 1, np.int64), steps, 0)
        draw_noise(words, self._n_noise, self._table, seed, paths)
        return np.arange(len(words), dtype=np.int32), paths


def noise_distribution(counts: np.ndarray) -> np.ndarray:
    weights = counts**0.75
    return weights / weights.sum()
