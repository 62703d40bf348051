"""A classifier's corpus: whole lines with their labels, in order or shuffled."""

import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from w2v_hs.corpus.bags import Bagger
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.ragged import Ragged
from w2v_hs.kernels.batch import Bags
from w2v_hs.kernels.constants import LINE_END

_LINES_AT_ONCE = 1 << 12


class LabelledLines(EncodedCorpus):
    """Each chunk takes its lines from all over the corpus, so a file that is sorted by label does no harm.

    `counts` are those of the words and then of the labels. A line with no label is left out.
    """

    def __init__(
        self, text: EncodedCorpus, pairs: np.ndarray, mentions: np.ndarray, weights: np.ndarray
    ) -> None:
        """`pairs` are line << 32 | label, sorted."""
        ends, done = [np.zeros(1, np.int64)], 0
        for ids in text.spool:
            ends.append(done + 1 + np.flatnonzero(ids == LINE_END))
            done += len(ids)
        self._ids, self._bagger = Ragged(np.concatenate(ends), text.spool.mapped()), Bagger(weights)
        self._lines, sizes = np.unique(pairs >> 32, return_counts=True)
        self._labels, self.n_lines = Ragged.of_sizes(sizes, pairs.astype(np.int32)), len(sizes)
        self.n_unlabelled = int((np.delete(self._ids.sizes, self._lines) > 1).sum())
        length, tokens = (
            int(self._ids.sizes[self._lines].sum()) + len(pairs),
            text.tokens + int(mentions.sum()),
        )
        super().__init__(text.spool, text.word_numbers, np.append(text.counts, mentions), tokens, [length])
        # Strides of the golden ratio spread the most evenly. One with no common factor visits every line.
        self._stride = round(0.618034 * self.n_lines)
        while math.gcd(self._stride, self.n_lines) > 1:
            self._stride += 1

    @property
    def size(self) -> int:
        return self.lengths[0]

    @property
    def order_digest(self) -> int:
        return zlib.crc32(self._labels.values.data, self.spool.checksum)

    def chunk_bounds(self, numbers: np.ndarray, of: int, margin: int) -> np.ndarray:
        """Each chunk's first place in the shuffled order, and the next one's."""
        return (numbers[:, None] + [0, 1]) * self.n_lines // of

    def read(self, bounds: np.ndarray) -> Any:
        places = np.concatenate([np.arange(*own) for own in bounds.tolist()])
        return self._bags(places * self._stride % self.n_lines)

    def in_order(self) -> Iterator[Bags]:
        for first in range(0, self.n_lines, _LINES_AT_ONCE):
            yield self._bags(np.arange(first, min(first + _LINES_AT_ONCE, self.n_lines)))

    def _bags(self, chosen: np.ndarray) -> Bags:
        label_starts, labels = self._labels.take(chosen)
        bags = self._bagger(self._ids.take(self._lines[chosen]).values, self.word_numbers)
        return bags._replace(label_starts=label_starts, labels=labels)
