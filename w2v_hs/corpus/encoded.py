"""A corpus as training reads it: token ids on disk, and each id's word in a vocabulary."""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.spool import Spool
from w2v_hs.kernels.constants import LINE_END, NO_WORD


class Chunk(NamedTuple):
    """A stretch of a corpus. ids[begin:end] are its own, and the ids around them are there as context."""

    ids: np.ndarray
    origin: int  # the position of ids[0] in the corpus
    begin: int
    end: int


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
    def counts_digest(self) -> str:
        return hashlib.sha256(np.append(self.counts, self.tokens).data).hexdigest()

    def chunk(self, number: int, of: int, margin: int) -> Chunk:
        begin, end = ((number + k) * len(self.spool) // of for k in (0, 1))
        origin = max(0, begin - margin)
        return Chunk(self.spool.read(origin, end + margin), origin, begin - origin, end - origin)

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
