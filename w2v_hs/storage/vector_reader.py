"""Reading any tool's word2vec text, word2vec binary and GloVe files."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.machine import thread_count
from w2v_hs.matrices import is_finite
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.parallel import map_ahead
from w2v_hs.settings import ENCODING, MAX_DIM, MAX_VOCABULARY
from w2v_hs.storage.inputs import check_encoding, decode, is_compressed, open_members, pieces_of, reading

_log = logging.getLogger(__name__)
_BLOCK_BYTES = 1 << 21  # far more than the longest row within the limits
_HEADER = re.compile(rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t]*(?:\r\n|\r|\n|$)")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_Rows = tuple[list[bytes], np.ndarray]


def read_vectors(path: Path, encoding: str = ENCODING) -> Vectors:
    """The format is told from the content. `encoding` is that of the words."""
    encoding = check_encoding(encoding)
    size = path.stat().st_size if path.is_file() and not is_compressed(path) else None
    with closing(open_members(path)) as members:
        name, stream = next(members, (str(path), None))
        if stream is None:
            raise DataError(f"{name} is empty.")
        blocks = pieces_of(stream.read, _BLOCK_BYTES)
        if not "0 \n".encode(encoding).endswith(b"0 \n"):  # such as UTF-16, whose numbers need decoding too
            blocks = map(str.encode, decode(name, blocks, encoding))
            encoding = ENCODING
        with reading(name):
            words, matrix = _Reader(name, size).read(blocks)
        if next(members, None):
            raise DataError(f"{path} holds several files. Unpack the one that you want.")
    return _without_repeats(name, _decode_words(name, words, encoding), matrix)


@dataclass
class _Reader:
    name: str
    size: int | None
    dim: int = 0
    expected: int | None = None  # rows, if there is a header

    def read(self, blocks: Iterator[bytes]) -> _Rows:
        start = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DataError(f"{self.name} is UTF-16 text. Convert it with: w2v-hs export --encoding utf-16")
        body = self._read_header(start)
        read_rows = self._binary_rows if self._is_binary(body) else self._text_rows
        words: list[bytes] = []
        matrix = np.empty((0, self.dim), np.float32)
        for new_words, rows in read_rows(chain([body], blocks)):
            words += new_words
            if len(words) > MAX_VOCABULARY:
                raise DataError(f"{self.name} has more than {MAX_VOCABULARY:,} words, which is the limit.")
            # Grow in place as rows arrive: the header may lie.
            matrix.resize((len(words), self.dim), refcheck=False)
            matrix[len(words) - len(rows) :] = rows
        if self.expected not in (None, len(words)):
            raise DataError(
                f"{self.name}, line 1: the header says {self.expected:,} rows; found {len(words):,}."
            )
        if not words:
            raise DataError(f"{self.name} holds no vectors.")
        return words, matrix

    def _read_header(self, start: bytes) -> bytes:
        """Find the dimension, and return the bytes after the header if there is one."""
        if header := _HEADER.match(start):
            self.expected, self.dim = map(int, header.groups())
        else:
            self.dim = _trailing_numbers(start)
        if self.dim == 0:
            raise DataError(f"{self.name} is not a w2v-hs model, nor a word2vec or GloVe file of vectors.")
        if self.dim > MAX_DIM:
            raise DataError(f"{self.name} has {self.dim:,} dimensions, and the limit is {MAX_DIM:,}.")
        room = MAX_VOCABULARY if self.size is None else min(MAX_VOCABULARY, self.size // (2 * self.dim))
        if self.expected and self.expected > room:
            raise DataError(
                f"{self.name}, line 1: the header says {self.expected:,} rows of {self.dim} numbers, "
                f"but the file can hold {room:,} at most. It is damaged or cut short."
            )
        return start[header.end() :] if header else start

    def _is_binary(self, body: bytes) -> bool:
        """Text has a first row of numbers, or at least of what a botched number is made of."""
        if self.expected is None or _trailing_numbers(body) >= max(2, self.dim):
            return False
        return not re.match(rb"\s*\S+[ \t][-+.,0-9eEnaif \t]{%d,}([\r\n]|$)" % min(3, self.dim), body)

    def _binary_rows(self, blocks: Iterator[bytes]) -> Iterator[_Rows]:
        row = re.compile(rb"\n*([^ ]*) (.{%d})" % (4 * self.dim), re.DOTALL)
        rest, done = b"", 0
        for block in blocks:
            rest += block
            matches = list(iter(row.scanner(rest).match, None))  # type: ignore[attr-defined]
            rows = np.frombuffer(b"".join([match[2] for match in matches]), "<f4").reshape(-1, self.dim)
            if not is_finite(rows):
                bad = done + 1 + np.isfinite(rows).all(axis=1).argmin()
                raise DataError(f"{self.name}, row {bad:,}: expected finite numbers; found nan or inf.")
            yield [match[1] for match in matches], rows
            rest = rest[matches[-1].end() if matches else 0 :]
            done = done + len(matches)
            if len(rest) > _BLOCK_BYTES:
                break
        if rest.strip():
            raise DataError(
                f"{self.name} is damaged or cut short in row {done + 1:,}; "
                f"the header says {self.expected:,} rows of {self.dim} numbers."
            )

    def _text_rows(self, blocks: Iterator[bytes]) -> Iterator[_Rows]:
        return map_ahead(self._parse, self._whole_lines(blocks), thread_count())

    def _whole_lines(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, np.ndarray, int]]:
        """Pieces of text, each with its lines' bounds and the number of its first line."""
        rest, line, newline = b"", 1 if self.expected is None else 2, None
        for block in chain(blocks, [None]):
            newline = newline or (b"\r" if block and b"\n" not in block and b"\r" in block else b"\n")
            text = rest + (newline if block is None else block)
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(newline))
            starts = np.concatenate([[0], ends + 1])
            yield text, np.stack([starts[:-1], ends], axis=1), line
            rest, line = text[starts[-1] :], line + len(ends)
            if len(rest) > _BLOCK_BYTES:
                raise DataError(f"{self.name}, line {line:,}: too long to be a word and {self.dim} numbers.")

    def _parse(self, piece: tuple[bytes, np.ndarray, int]) -> _Rows:
        from w2v_hs.storage.decimals import parse_rows

        text, bounds, first_line = piece
        filled = np.flatnonzero(bounds[:, 1] - bounds[:, 0] > 1)
        filled = np.array([i for i in filled if not text[bounds[i, 0] : bounds[i, 1]].isspace()], np.int64)
        fitting = filled[: len(text) // (2 * self.dim)]  # past these, some line must be short
        spans = bounds[fitting]
        rows = np.empty((len(fitting), self.dim), np.float32)
        good = parse_rows(np.frombuffer(text, np.uint8), spans, rows)
        words = [text[start:end] for start, end in spans[:good].tolist()]
        # A word may hold spaces, as GloVe's ". . ." does, but one that ends in a number is a long row.
        words = list(takewhile(lambda word: not _trailing_numbers(word), words))
        if len(words) < len(filled):
            bad = filled[len(words)]
            self._refuse_line(text[bounds[bad, 0] : bounds[bad, 1]], first_line + bad)
        return words, rows

    def _refuse_line(self, line: bytes, number: int) -> None:
        fields = line.split()[1:]
        odd = [field for field in fields if not _NUMBER.fullmatch(field) or not abs(float(field)) < 3.4e38]
        found = repr(odd[-1][:40].decode(errors="replace")) if odd else f"{len(fields)} numbers"
        raise DataError(
            f"{self.name}, line {number:,}: expected a word and {self.dim} numbers; found {found}."
        )


def _trailing_numbers(text: bytes) -> int:
    """How many numbers end the first line, not counting its first field."""
    fields = text.lstrip().partition(b"\n")[0].partition(b"\r")[0].split()
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, fields[:0:-1])) if len(fields) > 1 else 0


def _decode_words(name: str, raw_words: list[bytes], encoding: str) -> list[str]:
    """The C tool cuts long words at a byte limit, even within a character. A few such words may load."""
    words = [raw.decode(encoding, "replace") for raw in raw_words]
    wide = [row for row, word in enumerate(words) if not word.isascii() or not word or "\0" in word]
    broken = [
        row
        for row in wide
        if "\ufffd" in words[row] and words[row].encode(encoding, "replace") != raw_words[row]
    ]
    unexplained = [row for row in broken if len(raw_words[row]) < 40 or "\ufffd" in words[row][:-1]]
    refused = unexplained if len(unexplained) > 2 + len(wide) // 10 else []
    for row in refused or (row for row in wide if not words[row] or "\0" in words[row]):
        raise DataError(
            f"{name}, row {row + 1:,}: the word {raw_words[row][:40]!r} is not {encoding} text. "
            "If the file has another encoding, convert it with: w2v-hs export --encoding NAME"
        )
    if broken:
        _log.warning("%s: %d word(s) were cut within a character, which is now U+FFFD.", name, len(broken))
    return words


def _without_repeats(name: str, words: list[str], matrix: np.ndarray) -> Vectors:
    index = WordIndex(words)
    if repeats := len(words) - len(index.numbers):
        _log.warning("%s: %d row(s) repeat an earlier word. The first of each is kept.", name, repeats)
        first_rows = sorted({word: row for row, word in reversed(list(enumerate(words)))}.values())
        return Vectors(WordIndex([words[row] for row in first_rows]), matrix[first_rows])
    return Vectors(index, matrix)
