"""Every distinct token, numbered in order of first appearance, and lists of such numbers."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS, UNKNOWN
from w2v_hs.matrices import frozen
from w2v_hs.model.vocabulary import pack, unpack
from w2v_hs.settings import MAX_DISTINCT_TOKENS
from w2v_hs.text.scan import HashTable, Spans, add_tokens, copy_missing, find_tokens, move_slots

PADDING = bytes(8)


class Lookup(NamedTuple):
    """Tokens that were looked up, and how many of them were missing or too long."""

    spans: Spans
    missing: int
    missing_bytes: int
    overlong: int
    overlong_bytes: int

    def packed_missing(self) -> np.ndarray:
        """The missing tokens, each followed by a NUL."""
        packed = np.zeros(self.missing + self.missing_bytes, np.uint8)
        if self.missing:
            copy_missing(self.spans, packed)
        return packed


class Lexicon:
    """Any number of threads may `find` at once, but nothing may overlap an `add`.

    The reserved ids are taken by entries that hold a newline, as no token does.
    """

    def __init__(self) -> None:
        self._table = HashTable(np.zeros((2, 2), np.int64), np.zeros(8, np.uint8), np.zeros(1, np.int64))
        self._size = 0
        self.intern([f"\n\x01{reserved}" for reserved in range(RESERVED_IDS)])

    def __len__(self) -> int:
        return self._size

    def find(self, padded_text: np.ndarray, bounds: np.ndarray, max_bytes: int = 2**30) -> Lookup:
        spans = Spans(padded_text, bounds, np.empty(len(bounds), np.uint32), np.empty(len(bounds), np.int32))
        return Lookup(spans, *find_tokens(self._table, spans, max_bytes))

    def add(self, lookup: Lookup) -> np.ndarray:
        """Number the tokens that were missing, and return the ids of all."""
        if lookup.missing:
            self._reserve(lookup.missing, lookup.missing_bytes)
            self._size = add_tokens(self._table, lookup.spans, self._size)
        return lookup.spans.ids

    def find_packed(self, packed: np.ndarray, max_bytes: int = 2**30) -> Lookup:
        """Look up words that each end with a NUL."""
        bounds = np.zeros((len(packed) - np.count_nonzero(packed), 2), np.int64)
        bounds[:, 1] = np.flatnonzero(packed == 0)
        bounds[1:, 0] = bounds[:-1, 1] + 1
        return self.find(np.frombuffer(packed.tobytes() + PADDING, np.uint8), bounds, max_bytes)

    def ids(self, words: list[str]) -> np.ndarray:
        """Each word's id, or UNKNOWN."""
        return np.maximum(self.find_packed(pack(words)).spans.ids, UNKNOWN)

    def word_numbers(self, words: list[str]) -> np.ndarray:
        """For each token id, its place among the words, or NO_WORD."""
        numbers = np.full(len(self), NO_WORD, np.int32)
        numbers[self.ids(words)] = np.arange(len(words))
        numbers[:RESERVED_IDS] = NO_WORD
        return numbers

    def intern(self, words: list[str]) -> np.ndarray:
        """Each word's id, after adding those that are new."""
        return self.add(self.find_packed(pack(words)))

    def packed(self, start: int = 0) -> np.ndarray:
        """The tokens from id `start` on, each followed by a NUL."""
        return self._table.text[self._table.starts[start] : self._table.starts[self._size]]

    def word(self, token: int) -> str:
        start, stop = self._table.starts[token : token + 2]
        return str(self._table.text[start : stop - 1].data, "utf-8")

    def words(self, chosen: np.ndarray) -> list[str]:
        """The tokens that a boolean mask picks."""
        return unpack(self.packed()[np.repeat(chosen, np.diff(self._table.starts[: self._size + 1]))])

    def _reserve(self, tokens: int, token_bytes: int) -> None:
        slots, text, starts = self._table
        size = self._size + tokens
        if size > MAX_DISTINCT_TOKENS:
            raise DataError(f"The corpus has over {MAX_DISTINCT_TOKENS:,} distinct tokens, the limit.")
        text = grown(text, int(starts[self._size]) + token_bytes + tokens + len(PADDING))
        self._table = HashTable(slots, text, grown(starts, size + 1))
        if 3 * size > 2 * len(slots):
            self._table = self._table._replace(slots=np.full((1 << (2 * size).bit_length(), 2), 0, np.int64))
            move_slots(slots, self._table)


def grown(array: np.ndarray, size: int) -> np.ndarray:
    """The array, or a copy with zeros appended, of at least this size. Doubling keeps growth linear."""
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


class Ragged(NamedTuple):
    """List i is values[starts[i]:starts[i + 1]]."""

    starts: np.ndarray  # int64
    values: np.ndarray

    @classmethod
    def of_sizes(cls, sizes: Sequence[int] | np.ndarray, values: np.ndarray) -> Self:
        return cls(np.append(0, np.cumsum(sizes, dtype=np.int64)), values)

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[int]]) -> Self:
        return cls.of_sizes(list(map(len, lists)), np.fromiter(chain.from_iterable(lists), np.int32))

    @classmethod
    def of_lines(cls, ids: np.ndarray) -> Self:
        """Token ids, less the LINE_END after each line."""
        return cls.of_sizes(np.diff(np.flatnonzero(ids == LINE_END), prepend=-1) - 1, ids[ids != LINE_END])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        """The list that each value is in."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def take(self, chosen: np.ndarray) -> Self:
        begins, ends = self.starts[chosen], self.starts[chosen + 1]
        taken = self.of_sizes(ends - begins, np.empty((ends - begins).sum(), self.values.dtype))
        _gather(frozen(self.values), begins, ends, taken.values)
        return taken


@kernel
def _gather(values: np.ndarray, begins: np.ndarray, ends: np.ndarray, gathered: np.ndarray) -> None:
    count = 0
    for line in range(len(begins)):
        for at in range(begins[line], ends[line]):
            gathered[np.uint64(count)] = values[np.uint64(at)]
            count += 1
