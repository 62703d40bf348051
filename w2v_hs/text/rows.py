"""Rows in tables, in a program's lists or as token ids, as the lines of a corpus, and written out again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import compress, islice
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
lazy from pyarrow.parquet import ParquetWriter

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.kernels.layouts import RESERVED_IDS
from w2v_hs.model.spelling import as_one_token
from w2v_hs.model.vectors import unpack
from w2v_hs.settings import StrPath
from w2v_hs.storage.outputs import check_writable, create
from w2v_hs.storage.reader import Reader
from w2v_hs.storage.table_writer import check_name
from w2v_hs.storage.tables.table import Batch, Frame, Table, cell_text, is_list, parse_ahead
from w2v_hs.text.blocks import BLOCK_BYTES, Block, Share, Source
lazy from w2v_hs.kernels.helpers import Ragged
lazy from w2v_hs.text.lexicon import Lexicon

_TEXTS_AT_ONCE = 1 << 11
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
                if isinstance(sentence, str | bytes):
                    raise TypeError("it is one string, so split it")
                tokens = sentence if isinstance(sentence, list | tuple) else list(sentence)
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
            yield _as_block(Batch.numbered([cells], self.name, number * _TEXTS_AT_ONCE))


class FrameRows(Source):
    def __init__(self, frame: Any, reader: Reader) -> None:
        self._table, self._reader = Frame.of(frame), reader
        self.name = self._table.name

    def read(self, share: Share) -> Iterator[Block]:
        return table_blocks(self, self._table, self._reader, share)


def table_blocks(source: Source, table: Table, reader: Reader, share: Share) -> Iterator[Block]:
    """A line for each row. The source is told which columns were read."""
    chosen, last = (*reader.columns, *reader.aside), 0
    parts = islice(table.parts(chosen), share.number, None, share.of)
    for block in parse_ahead(parts, partial(_as_block, n_aside=len(reader.aside))):
        source.note_head(table.head)
        if (lines := block.steps) is not None and len(lines):
            block, last = block._replace(steps=np.diff(lines, prepend=last)), lines[-1]
        yield block
    source.note_head(table.head)
    source.columns = table.describe(chosen) if table.header else source.columns


def _as_block(batch: Batch, n_aside: int = 0) -> Block:
    """The last columns are kept aside, and the others are joined as the text."""
    n_texts = len(batch.columns) - n_aside
    aside = [batch.values(n_texts + n) for n in range(n_aside)] + [batch.whole] * (batch.whole is not None)
    block = partial(Block, steps=batch.lines, aside=aside)
    if joined := batch.joined(range(n_texts), " ", trim=False):
        text, ends = joined
        for line_break in b"\n", b"\r":
            text = text.replace(line_break, b" ") if line_break in text else text
        np.frombuffer(text, np.uint8)[ends - 1] = ord("\n")
        return block(bytes(text.replace("\ufeff".encode(), b"") if 0xEF in text else text))
    columns, lines = [batch.values(place) for place in range(n_texts)], list[str]()
    rows = zip(*columns, strict=True)
    try:
        if all(set(map(type, cells)) == {str} or not any(map(is_list, cells)) for cells in columns):
            lines += map(_line, columns[0] if n_texts == 1 else (" ".join(map(_line, row)) for row in rows))
            return block(_encoded(lines))
        split = ([*(cell if is_list(cell) else cell_text(cell).split()) for cell in row] for row in rows)
        lines += ("\0".join(map(_line, tokens)) for tokens in split)
        return block(_encoded(lines), presplit=True)
    except TypeError as error:
        raise DataError(f"{batch.where(len(lines))}: {error}.") from None


def one_line(text: str) -> Block:
    """What `Texts` makes of a lone string."""
    return Block(_encoded([_line(text)]))


def _line(cell: Any) -> str:
    text = cell if type(cell) is str else cell_text(cell)
    return text if text.isprintable() else text.translate(_LINE_BREAKS)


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


def token_lists(source: Source) -> Iterator[list[str]]:
    """The tokens of each line, as they are written."""
    rest = ""
    for block in source.blocks():
        *lines, rest = (rest + block.text.decode()).split("\n")
        yield from ([*filter(None, line.split("\0" if block.presplit else None))] for line in lines)


def write_kept(path: Path, source: Source, masks: Iterable[np.ndarray]) -> int:
    """The `masks` choose among some lines at a time, as they are read. Returns how many were kept."""
    check_writable(path, source.files)
    take, kept = source.carry(), 0
    source.preview()
    suffix, head = source.heads[0] if source.heads else Table.head
    if suffix == ".parquet" and path.suffix.lower() != suffix:
        raise SettingsError("The rows of a Parquet file need an output whose name ends in .parquet.")
    allowed = [".jsonl", ".ndjson", ".json"] if suffix == ".jsonl" else [suffix]
    check_name(path, f"The kept rows stay as they are, so use {suffix or '.txt'}.", allowed)
    with create(path) as file, ParquetWriter(file, head) if suffix == ".parquet" else nullcontext() as table:
        file.write(b"" if table else head)
        for mask in filter(len, masks):
            if len(source.heads) > 1:
                raise DataError(f"The files of {source.name} differ in columns or kind. Filter each.")
            rows, kept = take(len(mask)), kept + int(mask.sum())
            if table:
                table.write_table(rows.filter(mask))
            else:
                file.write(b"".join(compress(rows, mask.tolist())))
                file.flush()
    return kept


class Sequences(Source):
    """Sessions or walks. Iterate over it for lists of tokens, as often as you like, or give it to `train`."""

    def __init__(self, lexicon: Lexicon, make_ids: Callable[[], Iterator[np.ndarray]]) -> None:
        """`make_ids` yields int32 arrays of whole lines."""
        self._make_ids = make_ids
        names = map(as_one_token, unpack(lexicon.packed(RESERVED_IDS)))
        tokens = [b"", b"\n", *(f"{name} ".encode() for name in names)]
        self._tokens = Ragged.of_sizes(list(map(len, tokens)), np.frombuffer(b"".join(tokens), np.uint8))

    def __iter__(self) -> Iterator[list[str]]:
        return (line.split() for text in self._texts() for line in text.decode().splitlines())

    def read(self, share: Share) -> Iterator[Block]:
        return map(Block, self._texts())

    def save(self, path: StrPath) -> None:
        """Write a sequence on each line, with spaces between its tokens."""
        with create(Path(path)) as file:
            for text in self._texts():
                file.write(text)

    def _texts(self) -> Iterator[bytes]:
        return (self._tokens.take(ids).values.tobytes().replace(b" \n", b"\n") for ids in self._make_ids())
