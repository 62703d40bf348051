"""Addressing the table's rows, and operations on whole ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.kernels.simd import LANES, REGISTERS, Emitter, Pointer, Value, emitted

BLOCK = REGISTERS // 4  # vectors of a row to hold at once
_LINE_FLOATS = 16
_PREFETCHED_FLOATS = 320  # the processor itself follows a longer row


class Rows(NamedTuple):
    """One worker's view of the table. Row numbers from `shared` on are private: add `shift` to them."""

    matrix: np.ndarray  # a record of floats for each row, so that kernels are compiled for its width
    shared: int
    shift: int


def locate(rows: Any, row: Value) -> Pointer:
    return rows.matrix + offset(rows, row)


def offset(rows: Any, row: Value) -> Value:
    return (row >= rows.shared).choose(row + rows.shift, row) * rows.matrix.width


def for_blocks(emit: Emitter, width: int, block: int, body: Callable[[list[Value]], None]) -> None:
    """Run `body` on the columns of `block` vectors at a time, then once on those that remain."""
    whole = width - width % (block * LANES)
    with emit.loop(0, whole, block * LANES) as start:
        body([start + k * LANES for k in range(block)])
    if whole < width:
        body([emit.integer(column) for column in range(whole, width, LANES)])


def start_loading(rows: Any, row: Value) -> None:
    start = locate(rows, row)
    for column in range(0, min(rows.matrix.width, _PREFETCHED_FLOATS), _LINE_FLOATS):
        (start + column).prefetch(for_writing=True)


@emitted("void")
def prefetch_row(emit: Emitter, rows: Any, row: Value) -> None:
    start_loading(rows, row)


@emitted("void")
def scale_row(emit: Emitter, rows: Any, row: Value, factor: Value) -> None:
    start = locate(rows, row)

    def scale(columns: list[Value]) -> None:
        for column in columns:
            start[column] = start.vector(column) * factor

    for_blocks(emit, rows.matrix.width, BLOCK, scale)
