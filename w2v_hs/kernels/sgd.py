"""The training loop: each example in turn goes through the tile."""

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import MEAN, SEPARATE, Windowed
from w2v_hs.kernels.rows import DECAY_PERIOD, HotRows, Rows, prefetch_row, shrink_row, tick
from w2v_hs.kernels.simd import part, prefetch
from w2v_hs.kernels.tile import MAX_INPUTS, MAX_STEPS, Tile, pool_inputs, update_tile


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
