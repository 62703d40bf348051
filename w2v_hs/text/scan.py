"""Finding tokens in UTF-8 text, and looking them up in a hash table.

A token is a span (start, end) of a byte buffer. Buffers are padded, so that eight bytes can be read
from any position.
"""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END, UNKNOWN, CharacterKind
from w2v_hs.kernels.simd import Emitter, Pointer, Value, emitted, prefetch

SEPARATOR, LETTER, COMBINING, JOINER, DIGIT_JOINER, NEWLINE = (int(kind) for kind in CharacterKind)
MISSING = -1  # a token that the table lacks
_AHEAD = 12  # how many tokens before its turn a slot is prefetched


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


@kernel
def split_text(text: np.ndarray, size: int, kinds: np.ndarray, edges: np.ndarray) -> int:
    """Write the start and end of each token in valid UTF-8 to `edges`, and return how many tokens.

    `kinds` gives each code point's CharacterKind. The common case has no branch to mispredict.
    """
    count, inside, at = 0, 0, 0
    while at < size:
        point, after = _decode(text, at)
        kind = np.int64(kinds[np.uint64(point)])
        if kind == NEWLINE:
            for k in range(inside + 2):
                edges[count + k] = at
            count += inside + 2
            inside = 0
        else:
            if kind > LETTER:
                kind = np.int64(inside and _continues_word(text, at, after, kind, kinds))
            edges[np.uint64(count)] = at
            count += kind ^ inside
            inside = kind
        at = after
    edges[count] = size
    return (count + inside) // 2


@helper
def _decode(text: np.ndarray, at: int) -> tuple[int, int]:
    """The code point at a position, and the next position."""
    lead = int(text[np.uint64(at)])
    if lead < 0x80:
        return lead, at + 1
    tail = text[np.uint64(at + 1)] & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | tail, at + 2
    tail = tail << 6 | text[np.uint64(at + 2)] & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | tail, at + 3
    return (lead & 0x07) << 18 | tail << 6 | text[np.uint64(at + 3)] & 0x3F, at + 4


@helper
def _continues_word(text: np.ndarray, at: int, after: int, kind: int, kinds: np.ndarray) -> bool:
    if kind == JOINER:
        return kinds[_decode(text, after)[0]] == LETTER
    if kind == DIGIT_JOINER:
        return 48 <= text[at - 1] <= 57 and 48 <= text[after] <= 57
    return True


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
def move_slots(old: np.ndarray, table: HashTable) -> None:
    """Enter the old slots in the table's empty ones."""
    mask = np.uint64(len(table.slots) - 1)
    heads = old.view(np.uint8)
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


@kernel
def count_ids(ids: np.ndarray, counts: np.ndarray) -> None:
    for i in range(len(ids)):
        counts[np.uint32(ids[i])] += 1
