"""Every distinct token, numbered in order of first appearance, and the hash table that finds them.

A token is a span of a byte buffer. Buffers are padded, so that eight bytes can be read from any position.
"""

from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS, UNKNOWN
from w2v_hs.kernels.simd import Emitter, Pointer, Value, emitted, prefetch
from w2v_hs.model.vectors import pack, unpack
from w2v_hs.settings import MAX_DISTINCT_TOKENS

PADDING = bytes(8)
MISSING = -1  # a token that the table lacks
_AHEAD = 12  # how many tokens before its turn a slot is prefetched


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
        self.table = HashTable(np.zeros((2, 2), np.int64), np.zeros(8, np.uint8), np.zeros(1, np.int64))
        self._size = 0
        self.intern([f"\n\x01{reserved}" for reserved in range(RESERVED_IDS)])

    def __len__(self) -> int:
        return self._size

    def find(self, padded_text: np.ndarray, bounds: np.ndarray, max_bytes: int = 2**30) -> Lookup:
        spans = Spans(padded_text, bounds, np.empty(len(bounds), np.uint32), np.empty(len(bounds), np.int32))
        return Lookup(spans, *find_tokens(self.table, spans, max_bytes))

    def add(self, lookup: Lookup) -> np.ndarray:
        """Number the tokens that were missing, and return the ids of all."""
        if lookup.missing:
            self._reserve(lookup.missing, lookup.missing_bytes)
            self._size = add_tokens(self.table, lookup.spans, self._size)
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
        return self.table.text[self.table.starts[start] : self.table.starts[self._size]]

    def word(self, token: int) -> str:
        start, stop = self.table.starts[token : token + 2]
        return str(self.table.text[start : stop - 1].data, "utf-8")

    def words(self, chosen: np.ndarray) -> list[str]:
        """The tokens that a boolean mask picks."""
        return unpack(self.packed()[np.repeat(chosen, np.diff(self.table.starts[: self._size + 1]))])

    def _reserve(self, tokens: int, token_bytes: int) -> None:
        slots, text, starts = self.table
        size = self._size + tokens
        if size > MAX_DISTINCT_TOKENS:
            raise DataError(f"The corpus has over {MAX_DISTINCT_TOKENS:,} distinct tokens, the limit.")
        text = grown(text, int(starts[self._size]) + token_bytes + tokens + len(PADDING))
        self.table = HashTable(slots, text, grown(starts, size + 1))
        if 3 * size > 2 * len(slots):
            self.table = self.table._replace(slots=np.full((1 << (2 * size).bit_length(), 2), 0, np.int64))
            move_slots(slots, slots.view(np.uint8), self.table)


def grown(array: np.ndarray, size: int) -> np.ndarray:
    """The array, or a copy with zeros appended, of at least this size. Doubling keeps growth linear."""
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


class Spans(NamedTuple):
    """Tokens in a buffer. An empty span is a line end."""

    text: np.ndarray  # uint8, padded
    bounds: np.ndarray  # int64 (tokens, 2)
    hashes: np.ndarray  # uint32, written by `find_tokens`
    ids: np.ndarray  # int32, likewise


class HashTable(NamedTuple):
    """Open addressing. Most lookups read only a slot, which holds a token's first eight bytes."""

    slots: np.ndarray  # int64 (a power of two, 2): the first bytes; length << 32 | id, or 0 if free
    text: np.ndarray  # uint8, padded: every token, each followed by a NUL
    starts: np.ndarray  # int64: where each token starts in `text`, and where the next one will


@emitted("int64")
def _leading_bytes(emit: Emitter, text: Pointer, at: Value, count: Value) -> Value:
    """The first min(count, 8) bytes at a position as one little-endian number."""
    return text.eight_bytes(at) & (count < 8).choose((emit.integer(1) << (count & 7) * 8) - 1, -1)


@helper
def _hash(text: np.ndarray, start: int, end: int) -> int:
    """Mix a token eight bytes at a time."""
    state, at = np.uint64(end - start), start
    while True:
        state = (state ^ np.uint64(_leading_bytes(text, at, end - at))) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
        at += 8
        if at >= end:
            return np.uint32(state * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32))


@helper
def _find_slot(table: HashTable, spans: Spans, i: int) -> int:
    """The slot that holds token i, or else the free one where it belongs."""
    start = spans.bounds[i, 0]
    length = spans.bounds[i, 1] - start
    head = _leading_bytes(spans.text, start, length)
    mask = np.uint64(len(table.slots) - 1)
    prefetch(table.slots, 2 * (spans.hashes[min(i + _AHEAD, len(spans.ids) - 1)] & mask))
    slot = spans.hashes[i] & mask
    while table.slots[slot, 1]:
        entry = table.slots[slot, 1]
        if table.slots[slot, 0] == head and entry >> 32 == length:
            at = 8
            while at < length:
                stored = _leading_bytes(table.text, table.starts[np.uint32(entry)] + at, length - at)
                if stored != _leading_bytes(spans.text, start + at, length - at):
                    break
                at += 8
            if at >= length:
                break
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def find_tokens(table: HashTable, spans: Spans, max_bytes: int) -> tuple[int, int, int, int]:
    """Set each token's id, or LINE_END, MISSING, or UNKNOWN if it is too long. Only reads the table.

    Returns the number and the bytes of the missing tokens, then of those that are too long.
    """
    for i in range(len(spans.ids)):
        spans.hashes[i] = _hash(spans.text, spans.bounds[i, 0], spans.bounds[i, 1])
    missing = missing_bytes = overlong = overlong_bytes = 0
    for i in range(len(spans.ids)):
        length = spans.bounds[i, 1] - spans.bounds[i, 0]
        if length == 0:
            spans.ids[i] = LINE_END
        elif length > max_bytes:
            spans.ids[i] = UNKNOWN
            overlong, overlong_bytes = overlong + 1, overlong_bytes + length
        else:
            entry = table.slots[_find_slot(table, spans, i), 1]
            spans.ids[i] = np.int32(entry) if entry else MISSING
            if not entry:
                missing, missing_bytes = missing + 1, missing_bytes + length
    return missing, missing_bytes, overlong, overlong_bytes


@kernel
def add_tokens(table: HashTable, spans: Spans, size: int) -> int:
    """Give the MISSING tokens ids from `size` on, and return the new size. The table must have room."""
    for i in range(len(spans.ids)):
        if spans.ids[i] != MISSING:
            continue
        slot = _find_slot(table, spans, i)
        if table.slots[slot, 1] == 0:
            start, at = spans.bounds[i, 0], table.starts[size]
            length = spans.bounds[i, 1] - start
            for k in range(length):
                table.text[at + k] = spans.text[start + k]
            table.slots[slot, 0] = _leading_bytes(spans.text, start, length)
            table.slots[slot, 1] = length << 32 | size
            size += 1
            table.starts[size] = at + length + 1
        spans.ids[i] = np.int32(table.slots[slot, 1])
    return size


@kernel
def copy_missing(spans: Spans, packed: np.ndarray) -> None:
    """Write the MISSING tokens one after another into zeros, leaving a NUL after each."""
    end = 0
    for i in range(len(spans.ids)):
        if spans.ids[i] == MISSING:
            for at in range(spans.bounds[i, 0], spans.bounds[i, 1]):
                packed[np.uint64(end)] = spans.text[np.uint64(at)]
                end += 1
            end += 1


@kernel
def move_slots(old: np.ndarray, heads: np.ndarray, table: HashTable) -> None:
    """Enter the old slots in the table's empty ones. `heads` is the same slots as bytes."""
    mask = np.uint64(len(table.slots) - 1)
    for i in range(len(old)):
        entry = old[i, 1]
        if entry:
            length = entry >> 32
            if length <= 8:  # the slot holds all of it, which saves two cache misses
                slot = _hash(heads[i], 0, length) & mask
            else:
                start = table.starts[np.uint32(entry)]
                slot = _hash(table.text, start, start + length) & mask
            while table.slots[slot, 1]:
                slot = (slot + np.uint64(1)) & mask
            table.slots[slot, 0], table.slots[slot, 1] = old[i, 0], entry
