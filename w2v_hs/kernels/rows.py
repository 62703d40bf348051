"""The padded rows that hold all vectors: allocating and addressing them, and merging private copies."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.simd import LANES, REGISTERS, Emitter, Pointer, Value, emitted
from w2v_hs.machine import ThreadPool, memory_size

BLOCK = REGISTERS - 3  # vectors of one row to hold at once
DECAY_PERIOD = 32  # one example in this many applies the weight decay of them all
_LINE_FLOATS = 16
_PREFETCHED_FLOATS = 320  # the processor itself follows a longer row


class Rows(NamedTuple):
    """One worker's view of the matrix. Row numbers from `shared` on are private: add `shift` to them."""

    matrix: np.ndarray  # a record of floats for each row, so that kernels are compiled for its width
    shared: int
    shift: int
    paces: np.ndarray  # float32, by row number: what the learning rate is multiplied by


def aligned_zeros(n_rows: int, dim: int, threads: int = 1) -> np.ndarray:
    """Float32 rows, padded to whole SIMD vectors."""
    width = -(-dim // LANES) * LANES
    size, memory = 4 * n_rows * width, memory_size()
    if size > memory:
        raise DataError(
            f"The model needs {size / 1e9:,.1f} GB and this process may use {memory / 1e9:,.1f} GB. "
            "Lower --dim or --max-vocab, or raise --min-count."
        )
    raw = np.empty(size + 64, np.uint8)  # NumPy asks for huge pages for large, uninitialised arrays
    # The first touch of a page is slow, so the threads share it.
    own, *others = np.array_split(raw, threads)
    with ThreadPool(threads) as pool:
        pool.map(lambda piece: piece.fill(0), others)
        own.fill(0)
    return raw[-raw.ctypes.data % 64 :][:size].view(np.float32).reshape(n_rows, width)


def locate(rows: Any, row: Value) -> Pointer:
    return rows.matrix + offset(rows, row)


def offset(rows: Any, row: Value) -> Value:
    return (row >= rows.shared).choose(row + rows.shift, row) * rows.matrix.width


def blocks(emit: Emitter, width: int, block: int) -> Iterator[list[Value]]:
    """The columns of `block` vectors, inside a run-time loop over a row, and then any that remain."""
    whole = width - width % (block * LANES)
    with emit.loop(0, whole, block * LANES) as start:
        yield [start + k * LANES for k in range(block)]
    if whole < width:
        yield [emit.integer(column) for column in range(whole, width, LANES)]


def start_loading(rows: Any, row: Value) -> None:
    start = locate(rows, row)
    (rows.paces + row).prefetch(for_writing=False)
    for column in range(0, min(rows.matrix.width, _PREFETCHED_FLOATS), _LINE_FLOATS):
        (start + column).prefetch(for_writing=True)


@emitted("void")
def prefetch_row(emit: Emitter, rows: Any, row: Value) -> None:
    start_loading(rows, row)


@emitted("void")
def _scale_row(emit: Emitter, rows: Any, row: Value, factor: Value) -> None:
    start = locate(rows, row)
    for columns in blocks(emit, rows.matrix.width, BLOCK):
        for column in columns:
            start[column] = start.vector(column) * factor


@helper
def shrink_row(rows: Rows, row: int, amount: float) -> None:
    """Weight decay, at the row's own pace."""
    _scale_row(rows, row, 1 / (1 + amount * rows.paces[np.uint32(row)]))


class HotRows(NamedTuple):
    """A worker's copies of the busiest rows, busiest first."""

    shared: np.ndarray  # float32 (rows, width)
    homes: np.ndarray  # int32: each copy's row in `shared`
    periods: np.ndarray  # int64, rising powers of two: the examples between a row's merges
    saturation: np.ndarray  # float32: see `merge_row`
    private: np.ndarray  # float32 (rows, width): what the worker trains
    snapshot: np.ndarray  # the same shape: the shared rows at the last merge
    merges: np.ndarray  # int64, shared and racy: how often each row has been merged by anyone
    seen: np.ndarray  # int64: that count at this worker's last merge
    clock: np.ndarray  # int64, one number: the examples so far


@helper
def merge_row(now: np.ndarray, mine: np.ndarray, then: np.ndarray, rivals: int, saturation: float) -> None:
    """Publish the change mine - then to the shared row `now`, then refresh both copies.

    Every worker fits a busy row by itself between merges, so the sum of their changes overshoots.
    Hence the part of a change that the others have already made is left out, and the rest is damped.
    A row that barely moves (saturation 0) takes the sum, and one that each worker fits alone (1) takes
    the mean of this change and those of the `rivals` made at the same time.
    """
    overlap, norm = np.float32(0), np.float32(1e-20)
    for k in range(len(now)):
        theirs = now[k] - then[k]
        overlap += (mine[k] - then[k]) * theirs
        norm += theirs * theirs
    made = min(max(overlap / norm, np.float32(0)), np.float32(1))
    damping = np.float32(1 / (1 + rivals * saturation))
    for k in range(len(now)):
        value = now[k]
        value += damping * (mine[k] - then[k] - made * (value - then[k]))
        now[k] = mine[k] = then[k] = value


@kernel
def merge_hot_rows(hot: HotRows, count: int) -> None:
    """Merge the first rows. Rivals are counted, not assumed, because threads may be idle or descheduled."""
    for r in range(count):
        merges = hot.merges[r]
        rivals = max(0, merges - hot.seen[r])
        merge_row(hot.shared[hot.homes[r]], hot.private[r], hot.snapshot[r], rivals, hot.saturation[r])
        hot.merges[r] = hot.seen[r] = merges + 1


@helper
def tick(hot: HotRows) -> None:
    """Count one example, after merging the rows whose period is up."""
    due = np.int64(0)  # a plain 0 would have the merge compiled twice
    while due < len(hot.periods) and hot.clock[0] & (hot.periods[due] - 1) == 0:
        due += 1
    if due:
        merge_hot_rows(hot, due)
    hot.clock[0] += 1
