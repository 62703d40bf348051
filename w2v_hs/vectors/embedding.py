"""A vector for each line: the weighted mean of its words' vectors, in which frequent words count less."""

from collections.abc import Iterator

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.kernels.simd import prefetch
from w2v_hs.matrices import frozen
from w2v_hs.model.subwords import Subwords
from w2v_hs.model.vectors import Vectors, pack
from w2v_hs.text.blocks import Source
from w2v_hs.text.encoder import Encoded, Encoder, report_reading
from w2v_hs.text.rows import one_line

_BLOCK_NUMBERS = 1 << 22
_AHEAD = 6


class Embedder:
    def __init__(self, vectors: Vectors) -> None:
        self._subwords, self._weights = vectors.subwords, vectors.weights
        self._matrix = frozen(vectors.matrix)
        self.encoder = Encoder(pack(vectors.words), vectors.rules)

    def __call__(self, source: Source, threads: int) -> Iterator[np.ndarray]:
        """Blocks of rows. A line with no word that has a vector gets zeros."""
        lines, wordless, most = 0, 0, max(1, _BLOCK_NUMBERS // self._matrix.shape[1])
        for _, (means, empty) in self.encoder.answer(source, self._embed, threads, most):
            lines, wordless = lines + len(means), wordless + empty
            yield means
        report_reading(source, lines, wordless, "got zeros")

    def one(self, text: str) -> np.ndarray:
        return self._embed(self.encoder.encode_one(one_line(text)))[0][0]

    def _embed(self, encoded: Encoded) -> tuple[np.ndarray, int]:
        dim = self._matrix.shape[1]
        rows, spelled = encoded.ids - np.int32(RESERVED_IDS), np.empty((0, dim), np.float32)
        if self._subwords:
            rows, spelled = self._spell(self._subwords, encoded, rows)
        means = np.zeros((np.count_nonzero(encoded.ids == LINE_END), dim), np.float32)
        return means, _average(rows, frozen(spelled), self._matrix, self._weights, means)

    def _spell(self, subwords: Subwords, encoded: Encoded, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give rows after the model's own to the unknown tokens that spelling has a vector for."""
        places = np.flatnonzero(rows >= len(self._matrix))
        tokens = self.encoder.spelled(encoded, encoded.ids[places])
        numbers = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
        spelled, own = subwords.spell(numbers), np.array([numbers[token] for token in tokens], np.int32)
        rows[places] = len(self._matrix) + np.where(spelled[own].any(axis=1), own, len(spelled))
        return rows, spelled


@kernel
def _average(
    rows: np.ndarray, spelled: np.ndarray, matrix: np.ndarray, weights: np.ndarray, means: np.ndarray
) -> int:
    """Returns how many lines have no row in either matrix."""
    line, empty, total, dim = 0, 0, np.float32(0), matrix.shape[1]
    for i in range(len(rows)):
        later = np.int64(rows[min(i + _AHEAD, len(rows) - 1)])
        for k in range(0, dim, 16):
            prefetch(matrix, later * dim + k)
        row, mean = rows[i], means[line]
        if 0 <= row < len(matrix) + len(spelled):
            is_known = row < len(matrix)
            vector = matrix[row] if is_known else spelled[row - len(matrix)]
            weight = weights[row] if is_known else np.float32(1)
            for k in range(dim):
                mean[k] += weight * vector[k]
            total += weight
        elif row == LINE_END - RESERVED_IDS:
            for k in range(dim if total else 0):
                mean[k] /= total
            line, empty, total = line + 1, empty + (total == 0), np.float32(0)
    return empty
