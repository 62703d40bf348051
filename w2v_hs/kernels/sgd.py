"""The training loop: each example in turn goes through the tile."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.rows import DECAY_PERIOD, HotRows, Rows, prefetch_row, shrink_row, tick
from w2v_hs.kernels.simd import part, prefetch
from w2v_hs.kernels.tile import MAX_INPUTS, MAX_STEPS, Tile, pool_inputs, update_tile

SEPARATE, MEAN, SUM = range(3)  # how an example's inputs make hidden vectors: one each, or one between them
POOLINGS = {"mean": MEAN, "sum": SUM}
DRAWS = 256
LOOKAHEAD = 8  # the kernel prefetches for this many examples past the last


class WindowColumns(NamedTuple):
    """Examples as int32 arrays. All but `inputs` have an entry for each example."""

    inputs: np.ndarray  # row numbers, which neighbouring examples may share
    begins: np.ndarray  # where an example's inputs begin among them
    sizes: np.ndarray  # how many inputs it has
    gaps: np.ndarray  # a place among the inputs that it steps over, such as that of a window's own centre
    places: np.ndarray  # the index in `inputs` of its own word or, if that is no input, of the next
    targets: np.ndarray  # what it predicts
    draws: np.ndarray  # a random number below DRAWS


class Paths(NamedTuple):
    """Path k is steps[offsets[k]:offsets[k + 1]]. A step is 2 * row, plus 1 if it goes right."""

    offsets: np.ndarray  # int64
    steps: np.ndarray  # int32, padded at the end
    skips: np.ndarray = np.zeros(DRAWS, np.int32)  # for each draw, how many leading steps to leave out
    cached: int = 0  # this many leading steps of a path are too busy to need prefetching


class Windowed(NamedTuple):
    """Examples, and the path that each is to take."""

    columns: WindowColumns
    keys: np.ndarray  # int32: the number of each example's path
    paths: Paths
    pooling: int
    reach: int  # how many examples later the inputs that one uses may have been brought
    decay: tuple[float, float]  # of an input's row for each use, and of a step's for each prediction
    losses: np.ndarray  # float32, written: each example's loss, or 0 if it skips part of its path


@kernel
def learn(
    rows: Rows, hot: HotRows, batch: Windowed, first: int, last: int, rate: float, slope: float
) -> tuple[float, int, int]:
    """Train on examples first to last, example i at rate + slope * i. At rate 0, only measure.

    Writes the shared rows without locks. Returns the loss, the predictions and the binary decisions
    of the examples that take their whole path.
    """
    loss, predictions, decisions = 0.0, 0, 0
    for i in range(first, last):
        tick(hot)
        _prefetch(rows, batch, i)
        at, (start, end) = np.uint64(i), _path_bounds(batch, i, 0)
        path = part(batch.paths.steps, start, end)
        batch.losses[at] = _learn_example(rows, batch, i, path, rate + slope * i)
        whole, size = _skip(batch, i) == 0, batch.columns.sizes[at]
        count = whole * (size if batch.pooling == SEPARATE else min(size, 1))
        loss += batch.losses[at]
        predictions += count
        decisions += count * (end - start)
    return loss, predictions, decisions


@kernel
def pool_examples(rows: Rows, batch: Windowed, chosen: np.ndarray, hidden: np.ndarray) -> None:
    """Set the padded row hidden[n] to the pooled inputs of example chosen[n]."""
    for n in range(len(chosen)):
        i = chosen[n]
        tile = _tile(batch, i, batch.columns.begins[i], batch.columns.sizes[i], part(batch.paths.steps, 0, 0))
        pool_inputs(rows, tile, hidden[n])


@helper
def _learn_example(rows: Rows, batch: Windowed, i: int, path: np.ndarray, rate: float) -> np.float32:
    """Usually one tile. Many inputs or a very long path take several."""
    begin = np.int64(batch.columns.begins[np.uint64(i)])
    end = begin + batch.columns.sizes[np.uint64(i)]
    upcoming = part(batch.paths.steps, *_path_bounds(batch, i + 2, batch.paths.cached))
    loss, step = np.float32(0), 0
    while begin < end and step < len(path):
        taken = min(end - begin, MAX_INPUTS) if batch.pooling == SEPARATE else end - begin
        stop = min(step + MAX_STEPS, len(path))
        tile = _tile(batch, i, begin, taken, part(path, step, stop))
        loss += update_tile(rows, tile, np.float32(rate), _skip(batch, i) == 0, upcoming)
        if i % DECAY_PERIOD == 0 and rate > 0:
            _decay(rows, tile, batch.decay, DECAY_PERIOD * rate)
        begin, step = (begin, stop) if stop < len(path) else (begin + taken, 0)
        upcoming = part(upcoming, 0, 0)
    return loss


@helper
def _tile(batch: Windowed, i: int, begin: int, count: int, steps: np.ndarray) -> Tile:
    inputs, gap = part(batch.columns.inputs, begin, begin + count), batch.columns.gaps[np.uint64(i)] - begin
    scale = np.float32(1) / np.float32(max(1, count) if batch.pooling == MEAN else 1)
    size = np.int64(count) if batch.pooling == SEPARATE else 1  # one type, whichever branch is taken
    return Tile(inputs, gap, size, scale, steps)


@helper
def _skip(batch: Windowed, i: int) -> int:
    return batch.paths.skips[np.uint32(batch.columns.draws[np.uint64(i)])]


@helper
def _path_bounds(batch: Windowed, i: int, least_skip: int) -> tuple[int, int]:
    offsets = batch.paths.offsets
    key = np.uint32(batch.keys[np.uint64(i)])
    end = offsets[key + np.uint32(1)]
    return min(end, offsets[key] + max(_skip(batch, i), least_skip)), end


@helper
def _decay(rows: Rows, tile: Tile, decay: tuple[float, float], rate: float) -> None:
    inputs = part(tile.inputs, 0, len(tile.inputs) + 1)
    for i in range(len(tile.inputs) if decay[0] else 0):
        shrink_row(rows, inputs[i + (i >= tile.gap)], rate * decay[0])
    for step in tile.steps:
        shrink_row(rows, step >> 1, rate * decay[1] * tile.size)


@helper
def _prefetch(rows: Rows, batch: Windowed, i: int) -> None:
    """Start the chain of loads that later examples need: a path's offset, then its steps. And an input."""
    offsets, steps, _, _ = batch.paths
    prefetch(offsets, batch.keys[np.uint64(i + 6)])
    ahead = offsets[np.uint32(batch.keys[np.uint64(i + 4)])]
    prefetch(steps, ahead)
    prefetch(steps, ahead + 16)
    prefetch_row(rows, batch.columns.inputs[np.uint32(batch.columns.places[np.uint64(i + batch.reach + 2)])])
