"""Corpora that a Python program holds. Each is a `Source` that is read once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.corpus.blocks import BLOCK_BYTES, Block, Share
from w2v_hs.errors import DataError
from w2v_hs.model.spelling import Spelling

_ROWS_AT_ONCE = 128
_LINE_BREAKS = str.maketrans("\n\r\0", "   ", "\ufeff")


class Sentences:
    """Lists of tokens."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.items, self.name = items, "the corpus"
        self.files: list[Path] = []
        self.location: list[str] | None = None

    def blocks(self, spelling: Spelling, share: Share) -> Iterator[Block]:
        return _token_blocks(self.items)


class Texts(Sentences):
    """The rows of a data frame. As in a file, a cell is text, a list of tokens, or missing."""

    def blocks(self, spelling: Spelling, share: Share) -> Iterator[Block]:
        for presplit, rows in groupby(self.items, lambda row: any(map(is_list, row))):
            if presplit:
                yield from _token_blocks([token for cell in row for token in _tokens(cell)] for row in rows)
            else:
                lines = (" ".join(map(cell_text, row)) for row in rows)
                while batch := list(islice(lines, _ROWS_AT_ONCE)):
                    yield Block(_encoded("\n".join([*batch, ""])))


def is_list(cell: Any) -> bool:
    return not isinstance(cell, (str, bytes)) and isinstance(cell, Iterable)


def _tokens(cell: Any) -> Iterable[Any]:
    return cell if is_list(cell) else cell_text(cell).split()


def cell_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        raise DataError("A cell holds bytes, not text. Decode the column first.")
    if not isinstance(cell, str):
        return "" if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)
    return cell if cell.isprintable() else cell.translate(_LINE_BREAKS)


def _token_blocks(sentences: Iterable[Sequence[str]]) -> Iterator[Block]:
    lines: list[str] = []
    size = separators = 0
    for number, sentence in enumerate(sentences, 1):
        try:
            tokens = sentence if isinstance(sentence, list | tuple) else _as_list(sentence)
            lines.append(_joined(tokens))
        except TypeError as error:
            raise DataError(f"Sentence {number:,} is not a list of strings: {error}.") from None
        size += len(lines[-1]) + 1
        separators += len(tokens) or 1
        if size >= BLOCK_BYTES:
            yield _join_lines(lines, separators)
            lines, size, separators = [], 0, 0
    yield _join_lines(lines, separators)


def _as_list(sentence: Iterable[str]) -> list[str]:
    if isinstance(sentence, str | bytes):
        raise TypeError("it is one string, so split it")
    return list(sentence)


def _joined(tokens: Sequence[Any]) -> str:
    """An integer id is read as its digits."""
    try:
        return "\0".join(tokens)
    except TypeError:
        return "\0".join([str(token) if isinstance(token, Integral) else token for token in tokens])


def _join_lines(lines: list[str], separators: int) -> Block:
    text = _encoded("\n".join([*lines, ""]))
    codes = np.frombuffer(text, np.uint8)
    if np.count_nonzero(codes == 0) + np.count_nonzero(codes == ord("\n")) != separators:
        raise DataError("A token holds a newline or a NUL. Strip them, or start a new list at each line.")
    return Block(text, presplit=True)


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise DataError(f"A token is not valid Unicode: {error.reason}.") from None
