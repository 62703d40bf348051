"""A vector for each line: the weighted mean of its words' vectors, in which frequent words count less."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.kernels.simd import part, prefetch
from w2v_hs.matrices import frozen
from w2v_hs.model.subwords import Subwords
from w2v_hs.model.vectors import Vectors, pack
from w2v_hs.text.blocks import Source
from w2v_hs.text.encoder import Encoded, Encoder, Shortcut, encode_short, report_reading
from w2v_hs.text.rows import one_line

_BLOCK_NUMBERS = 1 << 22
_AHEAD = 6


class Embedder:
    def __init__(self, vectors: Vectors) -> None:
        self._subwords, self._weights = vectors.subwords, vectors.weights
        self._matrix = frozen(vectors.matrix)
        self.encoder = Encoder(pack(vectors.words), vectors.rules)
        tables = frozen(self._matrix[:0]), self._matrix, self._weights
        self._shortcut = Shortcut(self.encoder, lambda short: (short, *tables), bool(self._subwords))

    def __call__(self, source: Source, threads: int) -> Iterator[np.ndarray]:
        """Blocks of rows. A line with no word that has a vector gets zeros."""
        lines, wordless, most = 0, 0, max(1, _BLOCK_NUMBERS // self._matrix.shape[1])
        for _, (means, empty) in self.encoder.answer(source, self._embed, threads, most):
            lines, wordless = lines + len(means), wordless + empty
            yield means
        report_reading(source, lines, wordless, "got zeros")

    def one(self, text: str) -> np.ndarray:
        means = np.zeros((1, self._matrix.shape[1]), np.float32)
        if self._shortcut(_embed_one, text, means) < 0:
            means, _ = self._embed(self.encoder.encode_one(one_line(text)))
        return means[0]

    def _embed(self, encoded: Encoded) -> tuple[np.ndarray, int]:
        spelled = self._spell(self._subwords, encoded) if self._subwords else self._matrix[:0]
        means = np.zeros((np.count_nonzero(encoded.ids == LINE_END), self._matrix.shape[1]), np.float32)
        return means, _average(encoded.ids, frozen(spelled), self._matrix, self._weights, means)

    def _spell(self, subwords: Subwords, encoded: Encoded) -> np.ndarray:
        """Vectors for the unknown tokens that spelling has one for. Their ids then follow the model's own."""
        places = np.flatnonzero(encoded.ids >= (first := RESERVED_IDS + len(self._matrix)))
        tokens = self.encoder.spelled(encoded, encoded.ids[places])
        numbers = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
        spelled, own = subwords.spell(numbers), np.array([numbers[token] for token in tokens], np.int32)
        encoded.ids[places] = first + np.where(spelled[own].any(axis=1), own, len(spelled))
        return spelled


@kernel
def _embed_one(state: Any, size: int, means: np.ndarray) -> int:
    short, spelled, matrix, weights = state
    ids = part(short.spans.ids, 0, encode_short(short, size))
    return _average(ids, spelled, matrix, weights, means) if len(ids) else -1


@kernel
def _average(
    ids: np.ndarray, spelled: np.ndarray, matrix: np.ndarray, weights: np.ndarray, means: np.ndarray
) -> int:
    """Returns how many lines have no row in either matrix."""
    line, empty, total, dim = 0, 0, np.float32(0), matrix.shape[1]
    for i in range(len(ids)):
        later = np.int64(ids[min(i + _AHEAD, len(ids) - 1)]) - RESERVED_IDS
        for k in range(0, dim, 16):
            prefetch(matrix, later * dim + k)
        row, mean = ids[i] - RESERVED_IDS, means[line]
        if 0 <= row < len(matrix) + len(spelled):
            is_known = row < len(matrix)
            vector = matrix[row] if is_known else spelled[row - len(matrix)]
            weight = weights[row] if is_known else np.float32(1)
            for k in range(dim):
                mean[k] += weight * vector[k]
            total += weight
        elif ids[i] == LINE_END:
            for k in range(dim if total else 0):
                mean[k] /= total
            line, empty, total = line + 1, empty + (total == 0), np.float32(0)
    return empty
