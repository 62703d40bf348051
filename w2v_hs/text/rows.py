"""The rows of a table, or of a Python program's lists, as the lines of a corpus."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.tables.opening import describe_columns
from w2v_hs.storage.tables.table import (
    Batch,
    Frame,
    Part,
    Table,
    as_strings,
    cell_text,
    is_list,
    joined_bytes,
    name_row,
    values_of,
)
from w2v_hs.text.blocks import BLOCK_BYTES, Block, Share, Source

_TEXTS_AT_ONCE = 1 << 11
_MAX_PARSERS = 4
_LINE_BREAKS = str.maketrans("\n\r\0", "   ", "\ufeff")


class Sentences(Source):
    """Lists of tokens."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = items

    def read(self, share: Share) -> Iterator[Block]:
        lines: list[str] = []
        size = separators = 0
        for number, sentence in enumerate(self._items, 1):
            try:
                tokens = sentence if isinstance(sentence, list | tuple) else _as_list(sentence)
                lines.append(_joined(tokens))
            except TypeError as error:
                raise DataError(f"Sentence {number:,} is not a list of strings: {error}.") from None
            size, separators = size + len(lines[-1]) + 1, separators + (len(tokens) or 1)
            if size >= BLOCK_BYTES:
                yield _token_block(lines, separators)
                lines, size, separators = [], 0, 0
        yield _token_block(lines, separators)


class Texts(Source):
    """As in a table, each is text, a list of tokens, or missing."""

    name = "the texts"

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = iter(items)

    def read(self, share: Share) -> Iterator[Block]:
        for number, cells in enumerate(iter(lambda: list(islice(self._items, _TEXTS_AT_ONCE)), [])):
            yield _as_block(Batch([cells], partial(name_row, self.name, number * _TEXTS_AT_ONCE)), 1)


class FrameRows(Source):
    def __init__(self, frame: Any, reader: Reader) -> None:
        self._table, self._reader = Frame.of(frame), reader
        self.name = self._table.name

    def read(self, share: Share) -> Iterator[Block]:
        return table_blocks(self, self._table, self._reader, share)


def table_blocks(source: Source, table: Table, reader: Reader, share: Share) -> Iterator[Block]:
    """A line for each row. The source is told which columns were read."""

    def parse(part: Part) -> Block:
        batch = part()
        return _as_block(batch, len(batch.columns) - len(reader.aside))._replace(steps=batch.lines)

    chosen = (*reader.columns, *reader.aside)
    parts, last = islice(table.parts(chosen), share.number, None, share.of), 0
    for block in map_ahead(parse, parts, min(thread_count(), _MAX_PARSERS)):
        if (lines := block.steps) is not None and len(lines):
            block, last = block._replace(steps=np.diff(lines, prepend=last)), lines[-1]
        yield block
    source.columns = describe_columns(table, chosen) if table.header else source.columns


def _as_block(batch: Batch, n_texts: int) -> Block:
    """The first columns are joined as the text, and any others are kept aside."""
    columns, aside = batch.columns[:n_texts], [values_of(column) for column in batch.columns[n_texts:]]
    strings = [as_strings(column) for column in columns]
    if all(own is not None for own in strings):
        text, ends = joined_bytes(strings, " ")
        for line_break in b"\n", b"\r":
            text = text.replace(line_break, b" ") if line_break in text else text
        np.frombuffer(text, np.uint8)[ends - 1] = ord("\n")
        return Block(bytes(text.replace("\ufeff".encode(), b"") if 0xEF in text else text), aside=aside)
    columns, lines = [values_of(column) for column in columns], list[str]()
    rows = zip(*columns, strict=True)
    try:
        if all(set(map(type, cells)) == {str} or not any(map(is_list, cells)) for cells in columns):
            lines += map(_line, columns[0] if n_texts == 1 else (" ".join(map(_line, row)) for row in rows))
            return Block(_encoded(lines), aside=aside)
        lines += ("\0".join(_line(token) for cell in row for token in _tokens(cell)) for row in rows)
        return Block(_encoded(lines), presplit=True, aside=aside)
    except TypeError as error:
        raise DataError(f"{batch.where(len(lines))}: {error}.") from None


def _line(cell: Any) -> str:
    text = cell if type(cell) is str else cell_text(cell)
    return text if text.isprintable() else text.translate(_LINE_BREAKS)


def _tokens(cell: Any) -> Iterable[Any]:
    return cell if is_list(cell) else cell_text(cell).split()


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


def _token_block(lines: list[str], separators: int) -> Block:
    codes = np.frombuffer(text := _encoded(lines), np.uint8)
    if np.count_nonzero(codes == 0) + np.count_nonzero(codes == ord("\n")) != separators:
        raise DataError("A token holds a newline or a NUL. Strip them, or start a new list at each line.")
    return Block(text, presplit=True)


def _encoded(lines: list[str]) -> bytes:
    try:
        return "\n".join([*lines, ""]).encode()
    except UnicodeEncodeError as error:
        raise DataError(f"A token is not valid Unicode: {error.reason}.") from None
