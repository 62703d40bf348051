"""A corpus as training reads it: token ids on disk, so that epochs neither read text again nor hold it."""

import hashlib
import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.storage.streams import writing

_BLOCK_IDS = 1 << 20


class Spool:
    """A temporary file of int32. It has no name, so it vanishes even if the process is killed."""

    def __init__(self, folder: Path | None, keeps_blank_lines: bool = False) -> None:
        self._keeps_blank_lines = keeps_blank_lines
        self._name = f"a temporary file in {folder or tempfile.gettempdir()} (4 bytes a token)"
        with writing(self._name):
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (see `close`)
        self._lock = threading.Lock()
        self._length = self.checksum = 0
        self._last = LINE_END

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, len(self), _BLOCK_IDS):
            yield self.read_into(np.empty(min(_BLOCK_IDS, len(self) - start), np.int32), start)

    def append(self, ids: np.ndarray) -> None:
        """Overwrites `ids`. Blank lines would shift the positions on which random choices depend."""
        ends = np.append(self._last == LINE_END, ids == LINE_END)
        if not self._keeps_blank_lines and (are_blank := ends[1:] & ends[:-1]).any():
            ids = ids[~are_blank]
        self._last = int(ids[-1]) if len(ids) else self._last
        rest = ids.view(np.uint8).data
        with writing(self._name):
            while rest:
                rest = rest[self._file.write(rest) :]
        self._length += len(ids)
        ids -= RESERVED_IDS  # checkpoints store a checksum in which the first token is 0
        self.checksum = zlib.crc32(ids.data, self.checksum)

    def read_into(self, ids: np.ndarray, start: int) -> np.ndarray:
        """Any thread may call this, once everything has been appended."""
        if sys.platform == "win32":
            with self._lock:
                self._file.seek(4 * start)
                size = self._file.readinto(ids.data)
        else:
            size = os.preadv(self._file.fileno(), [ids.data], 4 * start)
        if size != ids.nbytes:
            raise DataError(f"Cannot read back {self._name}.")
        return ids

    def mapped(self) -> np.ndarray:
        """All the ids, for reading in any order. The system keeps as many in memory as it has room for."""
        return np.asarray(np.memmap(self._file, np.int32, "r", shape=len(self)))

    def close(self) -> None:
        self._file.close()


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
    word_numbers: np.ndarray  # for each token id, its word or NO_WORD
    counts: np.ndarray  # how often each word occurs in this corpus
    tokens: int
    lengths: list[int]  # the length of each rank's spool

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
