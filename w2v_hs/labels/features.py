"""Lines as bags of weighted rows: those of their words, their word n-grams and their character n-grams.

An n-gram is known by its hash alone, which is fastText's, so memory is bounded however many there are.
"""

import math
import threading
from typing import Any, NamedTuple, Self

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END, UNKNOWN, Bags
from w2v_hs.kernels.simd import part
from w2v_hs.text.lexicon import Lexicon

_FNV_START, _FNV_PRIME, _CHAIN = 2166136261, 16777619, 116049371
_OPEN, _CLOSE = b"<>"


class Features(NamedTuple):
    word_ngrams: int  # the most words in one
    shortest: int  # character n-gram
    longest: int
    bucket_rows: np.ndarray  # int32: the row of each bucket of hashes, or NO_WORD
    rarities: np.ndarray  # float32, for each row. With none, a line is the plain mean of its rows
    shares: tuple[float, float, float]  # the length of the words' weights, and of each kind of n-gram's
    enough_known: float  # the share of a line's words or characters that must have rows for full weights
    last_token: int  # the id of a token that ends every line, as in fastText, or else LINE_END


class Spellings(NamedTuple):
    """Token i is text[starts[i]:starts[i + 1] - 1]."""

    text: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, packed: np.ndarray) -> Self:
        return cls(packed, np.append(0, np.flatnonzero(packed == 0) + 1))


class Filling(NamedTuple):
    numbers: np.ndarray
    spellings: tuple[Spellings, Spellings]  # of the lexicon's tokens, and of the others
    features: Features
    places: np.ndarray  # see `_weigh`
    bags: Bags


class Bagger:
    """For the token ids of a lexicon, where `numbers` gives the row of each. Any thread may call it."""

    def __init__(self, features: Features, lexicon: Lexicon, numbers: np.ndarray) -> None:
        self.features, self._numbers, self._scratch = features, numbers, threading.local()
        self._known = Spellings.of(lexicon.packed())
        self._sizes = np.diff(self._known.starts)

    def __call__(self, ids: np.ndarray, unknown: np.ndarray = np.zeros(0, np.uint8)) -> Bags:  # noqa: B008
        """`ids` are whole lines. Those past the lexicon's count through the packed `unknown` tokens."""
        size = self._sizes.take(ids, mode="clip").sum() + len(unknown) if self.features.longest else 0
        filling = self.room(len(ids), size, np.count_nonzero(ids == LINE_END), Spellings.of(unknown))
        fill(ids, filling)
        starts, words, weights, *_ = filling.bags
        return Bags(starts, words[: starts[-1]], weights[: starts[-1]], starts, ids[:0])

    def room(self, n_ids: int, n_bytes: int, n_lines: int, unknown: Spellings) -> Filling:
        features, starts = self.features, np.zeros(n_lines + 1, np.int64)
        lengths = features.longest and features.longest - features.shortest + 1
        size = n_ids * (features.word_ngrams + 1) + (n_bytes + 2 * n_ids) * lengths
        if not hasattr(self._scratch, "places"):
            self._scratch.places = np.zeros(len(features.rarities), np.uint32)
        bags = Bags(starts, np.empty(size, np.int32), np.empty(size, np.float32), starts, self._numbers[:0])
        return Filling(self._numbers, (self._known, unknown), features, self._scratch.places, bags)


@kernel
def fill(ids: np.ndarray, filling: Filling) -> None:
    numbers, spellings, features, places, bags = filling
    line = first = 0
    for i in range(len(ids)):
        if ids[i] != LINE_END:
            continue
        ids[i], last = features.last_token, first
        while ids[np.uint64(last)] != features.last_token:
            last += 1
        tokens = part(ids, first, last + (features.last_token != LINE_END))
        begin = end = bags.starts[line]
        for kind in range(3):
            keys = part(bags.words, end, len(bags.words))
            count = _list_keys(kind, tokens, spellings, features, keys) if features.shares[kind] else 0
            known = _find_rows(part(keys, 0, count), features.bucket_rows if kind else numbers)
            # Most word n-grams of any text are new, so that is no sign of a strange one.
            trust = 1 if kind == 1 else min(1, known / max(features.enough_known * count, 1e-9)) ** 2
            if len(features.rarities):
                end = _weigh(features.rarities, features.shares[kind] * trust, places, bags, end, end + known)
            else:
                end += known
        for at in range(begin, begin if len(features.rarities) else end):
            bags.weights[np.uint64(at)] = np.float32(1) / np.float32(end - begin)
        line, first = line + 1, i + 1
        ids[i], bags.starts[line] = LINE_END, end


@helper
def _list_keys(kind: int, tokens: np.ndarray, spellings: Any, features: Features, keys: np.ndarray) -> int:
    """Write the tokens' ids, or the buckets of their word or character n-grams. Returns how many."""
    known, others = spellings
    count, n_known, n_buckets = 0, len(known.starts) - 1, np.uint32(len(features.bucket_rows))
    for i in range(len(tokens)):
        number = np.int64(tokens[i])
        (text, starts), at = (known, number) if number < n_known else (others, number - n_known)
        token = part(text, starts[at], starts[at + 1] - 1)
        if kind == 0:
            keys[i], count = tokens[i] if tokens[i] < n_known else UNKNOWN, count + 1
        elif kind == 1:
            hashed = np.uint32(_FNV_START)
            for byte in token:
                hashed = _mixed(hashed, byte)
            keys[i] = np.int32(hashed)
        elif tokens[i] != features.last_token and tokens[i] != UNKNOWN:
            count = _list_characters(token, features, keys, count)
    if kind == 1:  # the n-grams go after the tokens' hashes, and then take their place
        for i in range(len(tokens)):
            chained = np.uint64(np.int64(keys[i]))
            for j in range(i + 1, min(len(tokens), i + features.word_ngrams)):
                chained = chained * np.uint64(_CHAIN) + np.uint64(np.int64(keys[j]))
                keys[len(tokens) + count], count = chained % np.uint64(n_buckets), count + 1
        for i in range(count):
            keys[i] = keys[len(tokens) + i]
    return count


@helper
def _list_characters(token: np.ndarray, features: Features, keys: np.ndarray, count: int) -> int:
    """Append the buckets of the n-grams of <token>. A lone < or > is none."""
    size, n_buckets = len(token), np.uint32(len(features.bucket_rows))
    for start in range(-1, size):
        if start >= 0 and token[np.uint64(start)] & 0xC0 == 0x80:  # within a character
            continue
        hashed, at, length = np.uint32(_FNV_START), start, 0
        while at <= size and length < features.longest:
            hashed = _mixed(hashed, _OPEN if at < 0 else _CLOSE if at == size else token[np.uint64(at)])
            at += 1
            if at >= size or token[np.uint64(at)] & 0xC0 != 0x80:
                length += 1
                keys[np.uint64(count)] = np.uint32(hashed) % n_buckets
                count += length >= features.shortest and at > 0
    return count


@helper
def _mixed(hashed: int, byte: int) -> int:
    """One step of FNV-1a, with the byte's sign extended as fastText does."""
    return np.uint32((hashed ^ np.uint32(np.int8(byte))) * np.uint32(_FNV_PRIME))


@helper
def _find_rows(keys: np.ndarray, rows: np.ndarray) -> int:
    """Replace the keys with the rows that they have, and return how many."""
    count = 0
    for key in keys:
        row = keys[np.uint64(count)] = rows[np.uint32(key)]
        count += row >= 0
    return count


@helper
def _weigh(rarities: np.ndarray, length: float, places: np.ndarray, bags: Bags, begin: int, stop: int) -> int:
    """Make some rows distinct, with TF-IDF weights of this length. Returns where they now end.

    `places` says where each row was last put. Checking that spares clearing it for each line.
    """
    words, weights, end = bags.words, bags.weights, begin
    for row in part(words, begin, stop):
        at = places[np.uint32(row)]
        if begin <= at < end and words[at] == row:
            weights[at] += 1
        else:
            words[np.uint64(end)], weights[np.uint64(end)], places[np.uint32(row)] = row, 1, end
            end += 1
    squares = 0.0
    for at in range(begin, end):
        times, rarity = weights[np.uint64(at)], rarities[np.uint32(words[np.uint64(at)])]
        weight = rarity * (1 + math.log(times) if times > 1 else 1)
        weights[np.uint64(at)], squares = weight, squares + weight * weight
    for at in range(begin, end):
        weights[np.uint64(at)] *= np.float32(length / math.sqrt(squares))
    return end
