"""Vectors for character n-grams, which give a vector to any spelling."""

import codecs
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.settings import ENCODING

KEY_BITS = 37  # which leaves a 64-bit number room for a word's number too
_FNV_START, _FNV_PRIME = 2166136261, 16777619
_LONGEST = 100
_WORDS_AT_ONCE = 1 << 12


class Ngrams(NamedTuple):
    """Which n-grams a word has, and how they are found."""

    shortest: int = 3
    longest: int = 6
    buckets: int = 0
    """In a fastText model, n-grams share so many rows by their hash. Ours each have their own."""
    encoding: str = ENCODING

    def of(self, words: list[bytes]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each length, the n-grams of <word>: the number of each one's word, and its key.

        A key is an FNV-1a hash of the n-gram's bytes, whose low 32 bits are fastText's hash.
        """
        text = np.frombuffer(b"<" + b"><".join(words) + b">", np.int8)  # fastText extends the sign
        starts = np.flatnonzero(text >= -64)  # of characters: UTF-8 continues one with 0x80 to 0xBF
        widths = np.diff(starts, append=len(text))
        edges = np.searchsorted(starts, np.cumsum([0, *(len(word) + 2 for word in words)]))
        owners = np.repeat(np.arange(len(words)), np.diff(edges))
        at, keys = np.arange(len(starts)), np.full(len(starts), _FNV_START)
        for length in range(1, self.longest + 1):
            for byte in range(widths.max()):
                wide = np.flatnonzero(widths[at] > byte) if byte else slice(None)
                keys[wide] = (keys[wide] ^ text[starts[at[wide]] + byte]) * _FNV_PRIME
            goes_on = at + 1 < edges[1:][owners]
            if length >= self.shortest:
                # A lone < or > is no n-gram.
                inside = goes_on & (at > edges[owners]) if length == 1 else slice(None)
                yield owners[inside], keys[inside] & ((1 << KEY_BITS) - 1)
            at, owners, keys = at[goes_on] + 1, owners[goes_on], keys[goes_on]

    def checked(self) -> Self:
        """Raises ValueError or LookupError unless these could be a real model's."""
        if not (0 <= self.shortest <= _LONGEST and 0 <= self.longest <= _LONGEST and self.buckets >= 0):
            raise ValueError("The lengths of the n-grams are out of range.")
        codecs.lookup(self.encoding)
        return self

    def bucket(self, keys: np.ndarray) -> np.ndarray:
        return (keys & 0xFFFFFFFF) % self.buckets


@dataclass
class Subwords:
    ngrams: Ngrams
    arrays: Mapping[str, np.ndarray]
    """A model's arrays are read when first used, so a query for a known word does not pay for these."""

    @classmethod
    def of(cls, ngrams: Ngrams, keys: np.ndarray, matrix: np.ndarray) -> Self:
        return cls(ngrams, {"subword_keys": keys, "subword_vectors": matrix})

    @property
    def keys(self) -> np.ndarray:
        """Sorted, with one for each row of the matrix. Empty if the rows are buckets."""
        return self.arrays["subword_keys"]

    @property
    def matrix(self) -> np.ndarray:
        return self.arrays["subword_vectors"]

    def spell(self, words: Iterable[str]) -> np.ndarray:
        """For each word, the mean of its n-grams' vectors. It is zero if none of them is known."""
        sums, counts = self.sums([word.encode(self.ngrams.encoding, "replace") for word in words])
        return sums / np.maximum(counts, 1)[:, None]

    def sums(self, words: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """For each word, the sum of its n-grams' vectors, and how many n-grams it has."""
        sums = np.zeros((len(words), self.matrix.shape[1]), np.float32)
        counts = np.zeros(len(words), np.float32)
        for start in range(0, len(words) if len(self.matrix) else 0, _WORDS_AT_ONCE):
            for owners, keys in self.ngrams.of(words[start : start + _WORDS_AT_ONCE]):
                np.add.at(counts, start + owners, np.float32(1))
                if self.ngrams.buckets:
                    rows = self.ngrams.bucket(keys)
                else:
                    rows = np.searchsorted(self.keys, keys) % len(self.keys)
                    owners, rows = (column[self.keys[rows] == keys] for column in (owners, rows))
                _add_rows(sums, start + owners, self.matrix, rows)
        return sums, counts


def _add_rows(sums: np.ndarray, owners: np.ndarray, matrix: np.ndarray, rows: np.ndarray) -> None:
    """sums[owners] += matrix[rows], for sorted owners. Each round adds a row to every owner with one left."""
    rounds = np.arange(len(owners)) - np.searchsorted(owners, owners)
    order = np.argsort(rounds, kind="stable")
    for begin, end in pairwise(np.cumsum([0, *np.bincount(rounds)])):
        sums[owners[order[begin:end]]] += matrix[rows[order[begin:end]]]
