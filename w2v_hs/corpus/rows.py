"""A table's rows as the lines of a corpus."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from w2v_hs.corpus.blocks import Block
from w2v_hs.corpus.lexicon import PADDING
from w2v_hs.errors import DataError


def rows_as_block(
    file: str, columns: list[pa.Array], first_cell: Callable[[Any], str] | None = None
) -> Block:
    """A line for each row, with its cells in order. A cell is text, or else a list of tokens."""
    if first_cell:
        columns = [pa.array(map(first_cell, columns[0].to_pylist()), pa.string()), *columns[1:]]
    presplit = any(map(_holds_lists, columns))
    gap = "\0" if presplit else " "
    try:
        cells = [_joined(column) if presplit else _as_text(column) for column in columns]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        kinds = ", ".join(str(column.type) for column in columns)
        raise DataError(f"{file}: expected a column of text, or of lists of tokens; found {kinds}.") from None
    lines = pc.binary_join_element_wise(*cells, "", gap)
    if not len(lines):
        return Block(b"")
    _, offsets, data = lines.buffers()
    ends = np.frombuffer(offsets, np.int32, len(lines) + 1)[1:]
    text = bytearray(memoryview(data)[: ends[-1]])
    for line_break in b"\n", b"\r":
        if line_break in text:
            text = text.replace(line_break, b" ")
    np.frombuffer(text, np.uint8)[ends - 1] = ord("\n")
    return Block(bytes(text).replace("\ufeff".encode(), b"") if 0xEF in text else bytes(text), 0, presplit)


def cell_spans(file: str, column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each cell as one token, less any spaces around it: padded text and bounds for `Lexicon.find`."""
    if pa.types.is_nested(column.type):
        raise DataError(f"{file}: expected a column of ids; found {column.type}.")
    cells = pc.ascii_trim(_as_text(column), " ")
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1].astype(np.int64)
    text = bytes(memoryview(data or b"")[: edges[-1]]).replace(b"\0", b" ")
    return np.frombuffer(text + PADDING, np.uint8), np.stack([edges[:-1], edges[1:]], axis=1)


def _as_text(column: pa.Array) -> pa.Array:
    return column.cast(pa.string()).fill_null("")


def _holds_lists(column: pa.Array) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _joined(column: pa.Array) -> pa.Array:
    """Each cell's tokens with NULs between them."""
    lists = (
        column.cast(pa.list_(pa.string()))
        if _holds_lists(column)
        else pc.utf8_split_whitespace(_as_text(column))
    )
    lists = lists.fill_null([])
    return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null("")), "\0")
