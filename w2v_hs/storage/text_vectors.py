"""The rows of a word2vec or GloVe text file: a word, and then its numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.machine import thread_count
from w2v_hs.parallel import map_ahead

BLOCK_BYTES = 1 << 21  # far more than the longest row within the limits
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_BLANKS = b" \t\r"

Rows = tuple[list[bytes], np.ndarray]


def count_numbers(text: bytes) -> int:
    """How many numbers end the first line, not counting its word."""
    line = re.split(rb"\n|\r(?! )", text.lstrip(b"\r\n")[:BLOCK_BYTES], maxsplit=1)[0].rstrip(_BLANKS)
    _, tab, after_tab = line.partition(b"\t")
    fields = re.split(rb"[ \t]+", tab + after_tab if b" " in after_tab and b"\t" not in after_tab else line)
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, fields[:0:-1]))


@dataclass
class TextRows:
    name: str
    dim: int
    header_end: bytes | None
    """The line ending of the header, if there is one."""

    def read(self, blocks: Iterator[bytes]) -> Iterator[Rows]:
        return map_ahead(self._parse, self._whole_lines(blocks), thread_count())

    def _whole_lines(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, np.ndarray, int]]:
        """Pieces of text, each with its lines' bounds and the number of its first line."""
        rest, line, newline = b"", 1 if self.header_end is None else 2, None
        for block in chain(blocks, [None]):
            newline = newline or (b"\r" if block and b"\n" not in block and b"\r" in block else b"\n")
            text = rest + (newline if block is None else block)
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(newline))
            starts = np.concatenate([[0], ends + 1])
            yield text, np.stack([starts[:-1], ends], axis=1), line
            rest, line = text[starts[-1] :], line + len(ends)
            if len(rest) > BLOCK_BYTES:
                raise DataError(f"{self.name}, line {line:,}: too long to be a word and {self.dim} numbers.")

    def _parse(self, piece: tuple[bytes, np.ndarray, int]) -> Rows:
        from w2v_hs.storage.decimals import parse_rows

        text, bounds, first_line = piece
        filled = np.flatnonzero([bool(text[start:end].strip(_BLANKS)) for start, end in bounds.tolist()])
        if self.header_end == b"\n" and len(filled) and filled[-1] >= len(filled):
            # gensim writes a word that begins with a line break in just this way.
            blank = first_line + (filled != np.arange(len(filled))).argmax()
            raise DataError(
                f"{self.name}, line {blank:,}: a blank line, or a word with a line break. Remove it."
            )
        fitting = filled[: len(text) // (2 * self.dim)]  # past these, some line must be short
        spans = bounds[fitting]
        rows = np.empty((len(fitting), self.dim), np.float32)
        good = parse_rows(np.frombuffer(text, np.uint8), spans, rows)
        words = [
            text[start:end]
            for start, end in takewhile(lambda span: _is_word(text, *span), spans[:good].tolist())
        ]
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


def _is_word(text: bytes, start: int, end: int) -> bool:
    """A word may hold spaces, as GloVe's ". . ." does. If it ends in a number, its row may be too long."""
    word = text[start:end]
    if b"\t" not in word and (b" " not in word or text[end] == ord("\t")):
        return True
    return not _NUMBER.fullmatch(re.split(rb"[ \t]+", word.rstrip(_BLANKS))[-1]) or len(word.split()) == 1
