"""fastText's own model file, in versions 11 and 12.

It holds settings, a dictionary, the input matrix and the output matrix. The input matrix has a row for
each word and then for each bucket of n-grams, and a word's vector is the mean of its own row and theirs.
"""

import io
import re
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.machine import map_ahead, memory_size, thread_count
from w2v_hs.matrices import is_finite
from w2v_hs.model.subwords import Ngrams, Subwords
from w2v_hs.model.vectors import Vectors
from w2v_hs.settings import MAX_DIM, MAX_VOCABULARY
from w2v_hs.storage.archive import write_numbers
from w2v_hs.storage.inputs import Pieces
from w2v_hs.storage.outputs import create

_MAGIC = struct.pack("<i", 793712314)
_SETTINGS = struct.Struct("<4s13id")
_DICTIONARY = struct.Struct("<3i2q")
_MATRIX = struct.Struct("<?2q")
_ENTRY = re.compile(rb"([^\0]*)\0.{9}", re.DOTALL)  # a word, its count and its kind
_SUPERVISED = 3
_LINE_END = b"</s>"  # which has no n-grams
_BUCKETS_PER_NGRAM, _USUAL_BUCKETS = 100, 2_000_003
_WORDS_AT_ONCE = 1 << 13
_LONGEST_ENTRY = 1 << 20


class _Header(NamedTuple):
    """The defaults are what we write."""

    magic: bytes = _MAGIC
    version: int = 12
    dim: int = 0
    window: int = 5
    epochs: int = 5
    min_count: int = 1
    negative: int = 5
    word_ngrams: int = 1
    loss: int = 2  # negative sampling
    kind: int = 2  # skip-gram
    buckets: int = 0
    shortest: int = 0
    longest: int = 0
    rate_updates: int = 100
    sample: float = 1e-4


def is_fasttext(start: bytes) -> bool:
    """Whether a file starts as fastText's do. The oldest had no magic number, only small settings."""
    if len(start) < _SETTINGS.size:
        return False
    header = _Header(*_SETTINGS.unpack((bytes(8) + start)[: _SETTINGS.size]))
    return start.startswith(_MAGIC) or (0 < header.dim <= MAX_DIM and {header.loss, header.kind} <= {1, 2, 3})


def read_fasttext(
    name: str, blocks: Iterator[bytes], size: int | None, encoding: str
) -> tuple[list[bytes], np.ndarray, Subwords | None]:
    """The words, their vectors and the n-grams. `size` is that of the file, if it is known."""
    stream = io.BufferedReader(Pieces(blocks), 1 << 20)
    try:
        header, n_words, n_entries = _read_header(name, stream.peek())
        stream.read(_SETTINGS.size + _DICTIONARY.size)
        ngrams = Ngrams(header.shortest, header.longest, header.buckets, encoding).checked()
        shape = n_words + header.buckets, header.dim
        if 4 * shape[0] * shape[1] > (memory_size() if size is None else min(size, memory_size())):
            raise DataError(
                f"{name} claims {shape[0]:,} rows of {shape[1]} numbers, which is more than the file or this "
                "machine's memory can hold. It may be cut short."
            )
        words = _read_words(stream, n_entries)[:n_words]
        quantised, *found = _MATRIX.unpack(stream.read(_MATRIX.size))
        matrix = np.empty(shape, np.float32)
        is_whole = stream.readinto(matrix.data.cast("B")) == matrix.nbytes
        if quantised or tuple(found) != shape or not is_whole or not is_finite(matrix):
            raise ValueError("The matrix is not as the header says.")
    except (struct.error, ValueError) as error:
        raise DataError(f"{name} is a fastText model that is damaged or cut short.") from error
    if not (header.buckets and header.longest):
        return words, matrix[:n_words].copy(), None
    subwords = Subwords.of(ngrams, np.empty(0, np.int64), matrix[n_words:])
    for rows, sums, counts in _ngram_sums(subwords, words):
        matrix[rows] = (matrix[rows] + sums) / (counts + 1)
    return words, matrix[:n_words], subwords


def _read_header(name: str, start: bytes) -> tuple[_Header, int, int]:
    def refuse(what: str) -> DataError:
        advice = "Load its .vec file instead, if it has one."
        return DataError(f"{name} is {what}, which w2v-hs cannot read. {advice}")

    if not start.startswith(_MAGIC):
        raise refuse("a fastText model in the layout from before 2017")
    header = _Header(*_SETTINGS.unpack_from(start))
    entries, n_words, n_labels, _, pruned = _DICTIONARY.unpack_from(start, _SETTINGS.size)
    if header.version not in (11, 12):
        raise refuse(f"a fastText model of version {header.version}")
    if entries != n_words + n_labels or not n_words:
        entries, n_words, n_labels, _, _ = _DICTIONARY.unpack_from(start, _SETTINGS.size + 8)
        if entries == n_words + n_labels and n_words:
            raise refuse("a floret model")
    if header.kind == _SUPERVISED:
        raise refuse(f"a {'quantised ' * (pruned >= 0)}fastText classifier (a supervised model)")
    if not (0 < n_words <= entries <= MAX_VOCABULARY and 0 < header.dim <= MAX_DIM and pruned == -1):
        raise ValueError("The sizes are out of range.")
    return header, n_words, entries


def _read_words(stream: io.BufferedReader[Pieces], count: int) -> list[bytes]:
    words: list[bytes] = []
    rest = b""
    while len(words) < count:
        if not (ahead := stream.peek()) or len(rest) > _LONGEST_ENTRY:
            raise ValueError("The dictionary ends early.")
        text = rest + ahead
        found = list(islice(iter(_ENTRY.scanner(text).match, None), count - len(words)))  # type: ignore[attr-defined]
        words += [entry[1] for entry in found]
        end = found[-1].end() if found else 0
        stream.read(end - len(rest) if len(words) == count else len(ahead))
        rest = text[end:]
    return words


def _ngram_sums(subwords: Subwords, words: list[bytes]) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For some rows at a time, each word's sum of n-gram vectors, and their number as a column."""

    def add_up(start: int) -> tuple[slice, np.ndarray, np.ndarray]:
        own = words[start : start + _WORDS_AT_ONCE]
        sums, counts = subwords.sums(own)
        has_ngrams = np.array([[word != _LINE_END] for word in own])
        return slice(start, start + len(own)), sums * has_ngrams, counts[:, None] * has_ngrams

    return map_ahead(add_up, range(0, len(words), _WORDS_AT_ONCE), thread_count())


def write_fasttext(vectors: Vectors, path: Path, mode: int) -> None:
    """Each word's own row is whatever makes the mean come out as our vector. The output matrix is zeros."""
    subwords, (n_words, dim) = _in_buckets(vectors.subwords), vectors.matrix.shape
    ngrams = subwords.ngrams if subwords else Ngrams(0, 0)
    words = [word.encode(ngrams.encoding, "replace") for word in vectors.words]
    counts = np.arange(n_words, 0, -1) if vectors.counts is None else vectors.counts
    header = _Header(dim=dim, buckets=ngrams.buckets, shortest=ngrams.shortest, longest=ngrams.longest)
    with create(path, mode) as file:
        file.write(_SETTINGS.pack(*header) + _DICTIONARY.pack(n_words, n_words, 0, counts.sum(), -1))
        entries = zip(words, counts.tolist(), strict=True)
        file.writelines(word + struct.pack("<xqx", count) for word, count in entries)
        file.write(_MATRIX.pack(False, n_words + ngrams.buckets, dim))
        for rows, sums, sizes in _ngram_sums(subwords, words) if subwords else ():
            write_numbers(file, vectors.matrix[rows] * (sizes + 1) - sums)
        write_numbers(file, subwords.matrix if subwords else vectors.matrix)
        file.write(_MATRIX.pack(False, n_words, dim))
        write_numbers(file, np.broadcast_to(np.float32(0), (n_words, dim)))


def _in_buckets(subwords: Subwords | None) -> Subwords | None:
    """fastText finds an n-gram by its hash alone, so there must be room for most to have their own bucket."""
    if subwords is None or subwords.ngrams.buckets:
        return subwords
    if not (n_keys := len(subwords.keys)):
        return None
    n_buckets = min(_BUCKETS_PER_NGRAM * n_keys + 1, max(_USUAL_BUCKETS, 2 * n_keys + 1))
    ngrams = subwords.ngrams._replace(buckets=n_buckets)
    matrix = np.zeros((ngrams.buckets, subwords.matrix.shape[1]), np.float32)
    # Of those that still collide, the longest vector stays.
    order = np.argsort(np.abs(subwords.matrix).sum(axis=1, dtype=np.float32))[::-1]
    buckets, first = np.unique(ngrams.bucket(subwords.keys[order]), return_index=True)
    matrix[buckets] = subwords.matrix[order[first]]
    return Subwords.of(ngrams, np.empty(0, np.int64), matrix)
