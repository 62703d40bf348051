"""A corpus as training reads it: token ids on disk, and each id's word in a vocabulary."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.corpus.spool import Spool
from w2v_hs.kernels.constants import LINE_END, NO_WORD


class Chunks(NamedTuple):
    """Stretches of a corpus, one after another. Each has a margin on either side, to serve as context."""

    ids: np.ndarray
    bounds: np.ndarray
    """For each, int64: where its margin, its own ids, its far margin and the next start, and its first
    id's position in the corpus."""

    @classmethod
    def one(cls, ids: np.ndarray, begin: int = 0, end: int | None = None, origin: int = 0) -> Self:
        return cls(ids, np.array([[0, begin, len(ids) if end is None else end, len(ids), origin]]))


@dataclass
class EncodedCorpus:
    """Under MPI, only `spool` and `word_numbers` are this rank's own. The rest describe the whole corpus."""

    spool: Spool
    word_numbers: np.ndarray
    """For each token id, its word or NO_WORD."""
    counts: np.ndarray
    """How often each word occurs in this corpus."""
    tokens: int
    lengths: list[int]
    """The length of each rank's spool."""

    @property
    def size(self) -> int:
        """How many ids this rank trains on in a pass."""
        return len(self.spool)

    @property
    def order_digest(self) -> int:
        return self.spool.checksum

    @property
    def counts_digest(self) -> str:
        return hashlib.sha256(np.append(self.counts, self.tokens).data).hexdigest()

    def chunk_bounds(self, numbers: np.ndarray, of: int, margin: int) -> np.ndarray:
        """`Chunks.bounds` for these chunks, of so many, as if they were all read into one array."""
        size = len(self.spool)
        begin, end = ((numbers + k) * (size // of) + (numbers + k) * (size % of) // of for k in (0, 1))
        origin, stop = np.maximum(0, begin - margin), np.minimum(size, end + margin)
        shift = np.cumsum(stop - origin) - stop
        return np.stack([origin + shift, begin + shift, end + shift, stop + shift, origin], axis=1)

    def read(self, bounds: np.ndarray) -> Chunks:
        """Some neighbouring rows of `chunk_bounds`."""
        rows = bounds.tolist()
        first = rows[0][0]
        ids = np.empty(rows[-1][3] - first, np.int32)
        for start, _, _, stop, origin in rows:
            self.spool.read_into(ids[start - first : stop - first], origin)
        return Chunks(ids, bounds - (first, first, first, first, 0))

    def has_context(self) -> bool:
        """Whether some line of this rank's share has two words."""
        last = np.array([False])
        for ids in self.spool:
            is_word = self.word_numbers[ids] != NO_WORD
            is_word = np.concatenate([last, is_word[is_word | (ids == LINE_END)]])
            if (is_word[:-1] & is_word[1:]).any():
                return True
            last = is_word[-1:]
        return False
