"""fastText's own model file, in versions 11 and 12.

It holds settings, a dictionary, the input matrix and the output matrix. The input matrix has a row for
each word and then for each bucket of n-grams, and a word's vector is the mean of its own row and theirs.
A classifier's matrices may be quantised, and it may have pruned most of its buckets.
"""

import io
import math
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
from w2v_hs.storage.inputs import Member
from w2v_hs.storage.model_file import write_numbers
from w2v_hs.storage.outputs import create

_MAGIC = struct.pack("<i", 793712314)
_SETTINGS = struct.Struct("<4s13id")
_DICTIONARY = struct.Struct("<3i2q")
_MATRIX = struct.Struct("<?2q")
_ENTRY = re.compile(rb"([^\0]*)\0(.{8}).", re.DOTALL)  # a word, its count and its kind
_SUPERVISED, _CENTROIDS, _MOST_BUCKETS = 3, 256, 1 << 28
LAST_TOKEN = b"</s>"  # which ends every line, and has no n-grams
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


class Supervised(NamedTuple):
    """A classifier. `inputs` has a row for each word, and then for each of the `buckets`."""

    header: _Header
    entries: list[bytes]  # the words, and then the labels
    counts: np.ndarray
    buckets: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray  # a row for each label


class _File(io.BufferedReader):
    """Nothing is allocated for a size that the file cannot hold."""

    def __init__(self, member: Member, size: int | None) -> None:
        super().__init__(member.stream, 1 << 20)
        self._name, self._room = member.name, min(size or math.inf, memory_size())

    def numbers(self, dtype: str, *shape: int) -> np.ndarray:
        if np.dtype(dtype).itemsize * math.prod(shape) > self._room:
            raise DataError(
                f"{self._name} claims {math.prod(shape):,} numbers, which is more than the file or this "
                "machine's memory can hold. It may be cut short."
            )
        numbers = np.empty(shape, dtype)
        if self.readinto(numbers.reshape(-1).view(np.uint8).data) < numbers.nbytes:
            raise ValueError("The file ends early.")
        return numbers

    def entries(self, count: int) -> tuple[list[bytes], np.ndarray]:
        words, counts, rest = list[bytes](), bytearray(), b""
        while len(words) < count:
            if not (ahead := self.peek()) or len(rest) > _LONGEST_ENTRY:
                raise ValueError("The dictionary ends early.")
            text = rest + ahead
            found = list(islice(iter(_ENTRY.scanner(text).match, None), count - len(words)))  # type: ignore[attr-defined]
            words += [entry[1] for entry in found]
            counts += b"".join(entry[2] for entry in found)
            end = found[-1].end() if found else 0
            self.read(end - len(rest) if len(words) == count else len(ahead))
            rest = text[end:]
        return words, np.frombuffer(counts, "<i8")

    def matrix(self, n_rows: int, dim: int, may_be_quantised: bool = True) -> np.ndarray:
        self.was_quantised = self.read(1) == b"\1" and may_be_quantised
        has_norms = self.was_quantised and self.read(1) == b"\1"
        if self.numbers("<i8", 2).tolist() != [n_rows, dim]:
            raise ValueError("The matrix is not as the header says.")
        if self.was_quantised:
            matrix = self._decoded(self.numbers("u1", *self.numbers("<i4", 1).tolist()), n_rows, dim)
            matrix *= self._decoded(self.numbers("u1", n_rows), n_rows, 1) if has_norms else 1
        else:
            matrix = self.numbers("<f4", n_rows, dim)
        if not is_finite(matrix):
            raise ValueError("The matrix holds NaN.")
        return matrix

    def _decoded(self, codes: np.ndarray, n_rows: int, dim: int) -> np.ndarray:
        """A row is cut into parts, each stored as the number of a centroid. The last may be narrower."""
        _, n_parts, width, _ = self.numbers("<i4", 4).tolist()
        if not 0 < (n_parts - 1) * width + 1 <= dim <= n_parts * width or 4 * n_rows * dim > memory_size():
            raise ValueError("The parts do not make up a row.")
        books = np.split(self.numbers("<f4", _CENTROIDS * dim), _CENTROIDS * width * np.arange(1, n_parts))
        parts = zip(books, codes.reshape(n_rows, n_parts).T, strict=True)
        return np.hstack([book.reshape(_CENTROIDS, -1)[own] for book, own in parts])


def read_fasttext(
    member: Member, size: int | None, encoding: str
) -> tuple[list[bytes], np.ndarray, Subwords | None] | Supervised:
    """The words, their vectors and the n-grams, or a classifier. `size` is the file's, if it is known."""
    file, name = _File(member, size), member.name
    try:
        header, n_entries, n_words, pruned = _read_header(name, file.peek())
        file.read(_SETTINGS.size + _DICTIONARY.size)
        ngrams = Ngrams(header.shortest, header.longest, header.buckets, encoding).checked()
        words, counts = file.entries(n_entries)
        kept = file.numbers("<i4", max(pruned, 0), 2)  # each bucket, and its row
        matrix = file.matrix(n_words + (header.buckets if pruned < 0 else pruned), header.dim)
        if header.kind == _SUPERVISED:
            outputs = file.matrix(n_entries - n_words, header.dim, file.was_quantised)
            buckets = np.arange(header.buckets) if pruned < 0 else kept[kept[:, 1].argsort(), 0]
            if not ((buckets >= 0) & (buckets < header.buckets)).all() or len({*words}) < n_entries:
                raise ValueError("The dictionary makes no sense.")
            return Supervised(header, words, counts, buckets, matrix, outputs)
    except (struct.error, ValueError) as error:
        raise DataError(f"{name} is a fastText model that is damaged or cut short.") from error
    if not (header.buckets and header.longest):
        return words[:n_words], matrix[:n_words].copy(), None
    subwords = Subwords.of(ngrams, np.empty(0, np.int64), matrix[n_words:])
    for rows, sums, sizes in _ngram_sums(subwords, words[:n_words]):
        matrix[rows] = (matrix[rows] + sums) / (sizes + 1)
    return words[:n_words], matrix[:n_words], subwords


def _read_header(name: str, start: bytes) -> tuple[_Header, int, int, int]:
    """Also the numbers of entries, of words, and of the buckets that pruning kept, or else -1."""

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
    is_sound = pruned == -1 and header.kind in (1, 2)
    if header.kind == _SUPERVISED:
        header = header._replace(longest=0) if header.version == 11 else header  # as fastText does
        is_sound = n_labels > 0 < header.loss <= 4 and pruned <= header.buckets <= _MOST_BUCKETS
    if not (0 < n_words <= entries <= MAX_VOCABULARY and 0 < header.dim <= MAX_DIM and is_sound):
        raise ValueError("The sizes are out of range.")
    return header, entries, n_words, pruned


def _ngram_sums(subwords: Subwords, words: list[bytes]) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For some rows at a time, each word's sum of n-gram vectors, and their number as a column."""

    def add_up(start: int) -> tuple[slice, np.ndarray, np.ndarray]:
        own = words[start : start + _WORDS_AT_ONCE]
        sums, counts = subwords.sums(own)
        has_ngrams = np.array([[word != LAST_TOKEN] for word in own])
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
