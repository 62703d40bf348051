"""A corpus once it has been read: its counts, and its token ids on disk, so that epochs hold no text."""

import hashlib
import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.errors import Callback, DataError, Progress
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.model.vectors import Vocabulary, rank
from w2v_hs.settings import MAX_VOCABULARY
from w2v_hs.storage.outputs import writing
from w2v_hs.text.lexicon import Lexicon, grown
from w2v_hs.text.tokens import TokenStream, report_overlong

_BLOCK_IDS = 1 << 20


@dataclass
class Census:
    """How often each token of a lexicon occurs."""

    name: str
    lexicon: Lexicon
    counts: np.ndarray
    lines: int = 0

    @classmethod
    def take(cls, stream: TokenStream, progress: Callback, spool: Spool | None = None) -> Self:
        """Read the stream to its end, copying it to the spool if there is one."""
        counts, tokens = np.zeros(RESERVED_IDS, np.int64), 0
        for ids in stream:
            counts = grown(counts, len(stream.lexicon))
            count_ids(ids, counts)
            if spool is not None:
                spool.append(ids)
            tokens += len(ids)
            progress(Progress("reading", tokens - int(counts[LINE_END])))
        lines, size, counts[:RESERVED_IDS] = int(counts[LINE_END]), len(stream.lexicon), 0
        return cls(stream.source.name, stream.lexicon, grown(counts, size)[:size], lines)

    @classmethod
    def of(cls, stream: TokenStream, progress: Callback, spool: Spool | None = None) -> Self:
        """`take`, for a stream that is a whole corpus rather than one rank's share."""
        census = cls.take(stream, progress, spool)
        report_overlong(census.name, stream.overlong, stream.overlong_bytes, stream.bytes)
        stream.source.report(census.lines, f"{census.tokens:,} tokens")
        return census

    @classmethod
    def combine(cls, name: str, parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Add up other censuses, each given as its packed tokens and their counts."""
        lexicon, counts = Lexicon(), np.zeros(0, np.int64)
        for packed, more in parts:
            ids = lexicon.add(lexicon.find_packed(packed))
            counts = grown(counts, len(lexicon))
            counts[ids] += more
        return cls(name, lexicon, counts[: len(lexicon)])

    @property
    def tokens(self) -> int:
        return int(self.counts.sum())

    def counts_of(self, words: list[str]) -> np.ndarray:
        return self.counts[self.lexicon.ids(words)]

    def frequent(self, min_count: int, max_vocab: int | None = None) -> Vocabulary:
        """The words that occur often enough, however few they are."""
        if max_vocab is not None and max_vocab < len(self.counts):
            min_count = max(min_count, int(np.partition(self.counts, -max_vocab)[-max_vocab]))
        chosen = self.counts >= min_count
        if min(np.count_nonzero(chosen), max_vocab or np.inf) > MAX_VOCABULARY:
            raise DataError(f"{self.name} has over {MAX_VOCABULARY:,} words, the limit. Raise --min-count.")
        words, counts = self.lexicon.words(chosen), self.counts[chosen]
        order = rank(words, counts)[:max_vocab]
        return Vocabulary([words[i] for i in order.tolist()], counts[order])

    def vocabulary(self, min_count: int, max_vocab: int | None) -> Vocabulary:
        """The words that occur often enough, if there are enough of them for a tree."""
        vocabulary = self.frequent(min_count, max_vocab)
        if len(vocabulary) >= 2:
            return vocabulary
        self.check_has_words()
        second, first = np.partition(self.counts, -2)[-2:]
        unspaced = len(self.lexicon.packed()) > 30 * len(self.lexicon)
        raise DataError(
            f"{'Only one word' if len(vocabulary) else 'No word'} in {self.name} occurs {min_count:,} "
            f"times or more (the highest count is {first:,}), and a model needs two. "
            + ("If it has no spaces, give --tokenizer segment." if unspaced else f"Try --min-count {second}.")
        )

    def check_has_words(self) -> None:
        if (distinct := np.count_nonzero(self.counts)) < 2:
            found = "only one distinct word" if distinct else "no words"
            raise DataError(f"Found {found} in {self.name}. It needs two or more, with spaces between them.")


@kernel
def count_ids(ids: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(ids)):
        counts[np.uint32(ids[i])] += 1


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
