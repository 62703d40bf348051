"""All the vectors that training touches, in one aligned matrix."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.merge import HotRows
from w2v_hs.kernels.rows import Rows, aligned_zeros
from w2v_hs.model.trained import TrainedModel


class MergePlan(NamedTuple):
    """Which rows are copied, busiest first, and how each is merged: see `merge.HotRows`."""

    rows: np.ndarray = np.empty(0, np.int32)
    periods: np.ndarray = np.empty(0, np.int64)
    saturation: np.ndarray = np.empty(0, np.float32)


NO_COPIES = MergePlan()


class Parameters:
    """Word rows, node rows, a spare one, and then for each worker its hot rows and their snapshots.

    Rows are padded with zeros to whole SIMD vectors.
    """

    def __init__(self, n_words: int, n_nodes: int, dim: int, n_workers: int, max_hot: int = 0) -> None:
        self.n_words, self.shared, self.n_workers = n_words, n_words + n_nodes, n_workers
        self.max_hot = min(max_hot, self.shared) if n_workers > 1 else 0
        self._merges = np.zeros(self.max_hot, np.int64)
        self.paces = np.ones(self.shared + self.max_hot, np.float32)
        self._stride = 2 * self.max_hot
        self.matrix = aligned_zeros(self.shared + 1 + n_workers * self._stride, dim, n_workers)
        self.vectors = self.matrix[: self.shared, :dim]
        self.word_vectors = self.vectors[:n_words]
        self.node_vectors = self.vectors[n_words:]

    @property
    def scratch(self) -> np.ndarray:
        """A padded row for each word, at the cost of the node vectors."""
        return self.matrix[self.n_words : 2 * self.n_words]

    def load(self, model: TrainedModel) -> None:
        self.word_vectors[:], self.node_vectors[:] = model.word_vectors, model.node_vectors

    def aliases(self, plan: MergePlan) -> np.ndarray:
        """The number by which workers know each shared row: its own, or that of their private copy."""
        aliases = np.arange(self.shared, dtype=np.int32)
        aliases[plan.rows] = self.shared + np.arange(len(plan.rows))
        return aliases

    def view(self, worker: int, plan: MergePlan) -> tuple[Rows, HotRows]:
        """A worker's rows, with fresh copies of the hot ones."""
        shift = 1 + worker * self._stride
        copies = self.matrix[self.shared + shift :][: 2 * len(plan.rows)]
        private, snapshot = np.split(copies, 2)
        private[:] = snapshot[:] = self.matrix[plan.rows]
        merges = self._merges[: len(plan.rows)]
        clock = np.zeros(32, np.int64)[16:17]  # alone in its cache line
        hot = HotRows(self.matrix, *plan, private, snapshot, merges, merges.copy(), clock)
        records = self.matrix.view([("row", np.float32, self.matrix.shape[1:])]).ravel()
        return Rows(records, self.shared, shift, self.paces), hot
