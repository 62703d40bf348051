"""A vector for each line: the weighted mean of its words' vectors, in which frequent words count less."""

from collections.abc import Iterator

import numpy as np

from w2v_hs.corpus.lexicon import Lexicon, grown
from w2v_hs.corpus.lines import numbered_lines
from w2v_hs.corpus.sources import Source
from w2v_hs.corpus.tokens import Rules, TokenStream
from w2v_hs.kernels.constants import LINE_END, NO_WORD
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.simd import prefetch
from w2v_hs.matrices import frozen
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import unpack
from w2v_hs.parallel import map_ahead

_HALF_WEIGHT_FREQUENCY = 0.01  # a word of frequency f weighs this / (this + f) (Arora et al. 2017)
_BLOCK_NUMBERS = 1 << 20
_AHEAD = 6


class Embedder:
    """Without counts, the words are taken to be in order of frequency and to follow Zipf's law."""

    def __init__(self, vectors: Vectors, counts: np.ndarray | None, rules: Rules) -> None:
        self._vectors, self._rules, self._matrix = vectors, rules, frozen(vectors.matrix)
        counts = 1 / np.arange(1, len(vectors.words) + 1) if counts is None else counts
        self._weights = (1 / (1 + counts / counts.sum() / _HALF_WEIGHT_FREQUENCY)).astype(np.float32)
        self._known = Lexicon()
        self._known.intern(vectors.words)
        self._rows = self._known.word_numbers(vectors.words)

    def __call__(self, source: Source, threads: int) -> Iterator[np.ndarray]:
        """Blocks of rows. A line with no word that has a vector gets zeros."""
        return map_ahead(self._embed, self._batches(source, threads), threads)

    def _batches(self, source: Source, threads: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Lines, each token id's row, and the rows that spelling has added after the model's own."""
        (n_words, dim), spelled, n_spelled = self._matrix.shape, np.empty(0, np.float32), 0

        def number(packed: np.ndarray) -> np.ndarray:
            nonlocal spelled, n_spelled
            rows = self._rows.take(self._known.find_packed(packed).spans.ids, mode="clip")
            if self._vectors.subwords and len(unknown := np.flatnonzero(rows == NO_WORD)):
                tokens = unpack(packed)
                found = self._vectors.subwords.spell(tokens[place] for place in unknown.tolist())
                unknown, found = unknown[found.any(axis=1)], found[found.any(axis=1)]
                rows[unknown] = n_words + n_spelled + np.arange(len(found))
                spelled = grown(spelled, n_spelled * dim + found.size)
                spelled[n_spelled * dim :][: found.size], n_spelled = found.ravel(), n_spelled + len(found)
            return rows

        size = max(1, _BLOCK_NUMBERS // dim)
        for ids, rows in numbered_lines(TokenStream(source, self._rules, threads), number):
            for lines in np.split(ids, np.flatnonzero(ids == LINE_END)[size - 1 : -1 : size] + 1):
                yield lines, rows, frozen(spelled[: n_spelled * dim].reshape(-1, dim))

    def _embed(self, batch: tuple[np.ndarray, np.ndarray, np.ndarray]) -> np.ndarray:
        means = np.zeros((np.count_nonzero(batch[0] == LINE_END), self._matrix.shape[1]), np.float32)
        _average(*batch, self._matrix, self._weights, means)
        return means


@kernel
def _average(
    ids: np.ndarray,
    rows: np.ndarray,
    spelled: np.ndarray,
    matrix: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
) -> None:
    line, total, dim = 0, np.float32(0), matrix.shape[1]
    for i in range(len(ids)):
        later = np.int64(rows[np.uint32(ids[min(i + _AHEAD, len(ids) - 1)])])
        for k in range(0, dim, 16):
            prefetch(matrix, later * dim + k)
        row, mean = rows[np.uint32(ids[i])], means[line]
        if row != NO_WORD:
            is_known = row < len(matrix)
            vector = matrix[row] if is_known else spelled[row - len(matrix)]
            weight = weights[row] if is_known else np.float32(1)
            for k in range(dim):
                mean[k] += weight * vector[k]
            total += weight
        elif ids[i] == LINE_END:
            for k in range(dim if total else 0):
                mean[k] /= total
            line, total = line + 1, np.float32(0)
