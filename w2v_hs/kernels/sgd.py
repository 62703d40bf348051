"""The training loop: each window in turn goes through the tile."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.merge import HotRows, tick
from w2v_hs.kernels.rows import Rows, prefetch_row, scale_row
from w2v_hs.kernels.simd import part, prefetch
from w2v_hs.kernels.tile import MAX_INPUTS, MAX_STEPS, Tile, update_tile
from w2v_hs.kernels.windows import Paths, Windows

SKIPGRAM, CBOW_MEAN, CBOW_SUM = range(3)
_DECAY_PERIOD = 8  # one window in this many applies the weight decay of them all


class Lesson(NamedTuple):
    """Windows, and the path that each is to predict."""

    windows: Windows
    keys: np.ndarray  # int32: the number of each window's path
    paths: Paths
    architecture: int
    window: int
    decay: tuple[float, float]  # of a word for each use, and of a node for each prediction
    losses: np.ndarray  # float32, written: each window's loss


@kernel
def learn(
    rows: Rows, hot: HotRows, lesson: Lesson, first: int, last: int, rate: float, slope: float
) -> tuple[float, int, int]:
    """Train on windows first to last, window i at rate + slope * i. At rate 0, only measure.

    Writes the shared rows without locks. Returns the loss, the predictions and the binary decisions
    of the windows that take their whole path.
    """
    windows = lesson.windows
    loss, predictions, decisions = 0.0, 0, 0
    for i in range(first, last):
        tick(hot)
        _prefetch(rows, lesson, i)
        at, (start, end) = np.uint64(i), _path_bounds(lesson, i, 0)
        lesson.losses[at] = _learn_window(
            rows, lesson, i, part(lesson.paths.steps, start, end), rate + slope * i
        )
        whole, n_inputs = windows.skips[at] == 0, windows.before[at] + windows.after[at]
        count = whole * (n_inputs if lesson.architecture == SKIPGRAM else min(n_inputs, 1))
        loss += whole * lesson.losses[at]
        predictions += count
        decisions += count * (end - start)
    return loss, predictions, decisions


@helper
def _learn_window(rows: Rows, lesson: Lesson, i: int, path: np.ndarray, rate: float) -> np.float32:
    """Usually one tile. A wide window or a very deep path takes several."""
    _, before, after, _, inputs = lesson.windows
    begin, end = i - before[np.uint64(i)], i + after[np.uint64(i)]  # not counting the centre
    pooled = lesson.architecture != SKIPGRAM
    scale = np.float32(1) / np.float32(end - begin if lesson.architecture == CBOW_MEAN else 1)
    upcoming = part(lesson.paths.steps, *_path_bounds(lesson, i + 2, lesson.paths.cached))
    loss, step = np.float32(0), 0
    while begin < end and step < len(path):
        taken = end - begin if pooled else max(1, min(end - begin, MAX_INPUTS) & ~1)
        stop = min(step + MAX_STEPS, len(path))
        tile = Tile(
            part(inputs, begin, begin + taken), i - begin, 1 if pooled else taken, part(path, step, stop)
        )
        loss += update_tile(rows, tile, scale, np.float32(rate), upcoming)
        if i % _DECAY_PERIOD == 0 and rate > 0:
            _decay(rows, tile, lesson.decay, _DECAY_PERIOD * rate)
        begin, step = (begin, stop) if stop < len(path) else (begin + taken, 0)
        upcoming = part(upcoming, 0, 0)
    return loss


@helper
def _path_bounds(lesson: Lesson, i: int, least_skip: int) -> tuple[int, int]:
    offsets = lesson.paths.offsets
    key = np.uint32(lesson.keys[np.uint64(i)])
    end = offsets[key + np.uint32(1)]
    return min(end, offsets[key] + max(lesson.windows.skips[np.uint64(i)], least_skip)), end


@helper
def _decay(rows: Rows, tile: Tile, decay: tuple[float, float], rate: float) -> None:
    inputs = part(tile.inputs, 0, len(tile.inputs) + 1)
    for i in range(len(tile.inputs) if decay[0] else 0):
        scale_row(rows, inputs[i + (i >= tile.gap)], 1 / (1 + rate * decay[0]))
    for step in tile.steps:
        scale_row(rows, step >> 1, 1 / (1 + rate * decay[1] * tile.size))


@helper
def _prefetch(rows: Rows, lesson: Lesson, i: int) -> None:
    """Start the chain of loads that later windows need: a path's offset, then its steps. And a word's row."""
    offsets, steps, _ = lesson.paths
    prefetch(offsets, lesson.keys[np.uint64(i + 6)])
    ahead = offsets[np.uint32(lesson.keys[np.uint64(i + 4)])]
    prefetch(steps, ahead)
    prefetch(steps, ahead + 16)
    prefetch_row(rows, lesson.windows.rows[np.uint64(i + lesson.window + 2)])
