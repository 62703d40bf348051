"""The training loop: each window in turn goes through the tile."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.merge import HotRows, tick
from w2v_hs.kernels.simd import part
from w2v_hs.kernels.tile import (
    MAX_INPUTS,
    MAX_STEPS,
    gather_context,
    prefetch,
    prefetch_row,
    scale_row,
    scatter_gradient,
    update_tile,
)
from w2v_hs.kernels.windows import Paths, Windows

SKIPGRAM, CBOW_MEAN, CBOW_SUM = range(3)
_DECAY_PERIOD = 8  # one window in this many applies the weight decay of them all


class Rows(NamedTuple):
    """One worker's view of the table. Row numbers from `shared` on are private: add `shift` to them."""

    matrix: np.ndarray  # a record of floats for each row, so kernels are compiled for its width
    shared: int
    shift: int
    hidden: np.ndarray  # int32, one private row number: CBOW's hidden vector. Its gradient is the next row
    hot: HotRows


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
    rows: Rows, lesson: Lesson, first: int, last: int, rate: float, slope: float
) -> tuple[float, int, int]:
    """Train on windows first to last, window i at rate + slope * i. At rate 0, only measure.

    Writes the shared rows without locks. Returns the loss, the predictions and the binary decisions
    of the windows that take their whole path.
    """
    _, before, after, skips, inputs = lesson.windows
    _, steps, cached = lesson.paths
    loss, predictions, decisions = 0.0, 0, 0
    for i in range(first, last):
        at = np.uint64(i)
        tick(rows.hot)
        _prefetch(rows, lesson, i)
        start, end = i - before[at], i + after[at] + 1
        path = part(steps, *_path_bounds(lesson, i, 0))
        upcoming = part(steps, *_path_bounds(lesson, i + 2, cached))
        lesson.losses[at] = 0
        if before[at] + after[at] > 0 and len(path):
            # The first context word takes the centre's place for a moment, so the context is one slice.
            centre, inputs[at] = inputs[at], inputs[np.uint64(start)]
            context, now = part(inputs, start + 1, end), np.float32(rate + slope * i)
            count = len(context) if lesson.architecture == SKIPGRAM else 1
            lesson.losses[at] = _learn_window(rows, context, path, upcoming, lesson.architecture, now)
            if i % _DECAY_PERIOD == 0 and now > 0:
                _decay(rows, context, 0, _DECAY_PERIOD * now * lesson.decay[0])
                _decay(rows, path, 1, _DECAY_PERIOD * now * lesson.decay[1] * count)
            inputs[at] = centre
            whole = skips[at] == 0
            loss += lesson.losses[at] * whole
            predictions += count * whole
            decisions += count * whole * len(path)
    return loss, predictions, decisions


@helper
def _path_bounds(lesson: Lesson, i: int, least_skip: int) -> tuple[int, int]:
    offsets, key = lesson.paths.offsets, np.uint32(lesson.keys[np.uint64(i)])
    end = offsets[key + np.uint32(1)]
    start = min(end, offsets[key] + max(lesson.windows.skips[np.uint64(i)], least_skip))
    return start, end


@helper
def _learn_window(
    rows: Rows, context: np.ndarray, path: np.ndarray, upcoming: np.ndarray, architecture: int, rate: float
) -> float:
    cbow = architecture != SKIPGRAM
    if cbow:
        gather_context(rows, context, 1 / len(context) if architecture == CBOW_MEAN else 1, rows.hidden[0])
    inputs = rows.hidden if cbow else context
    loss, done, step = np.float32(0), 0, 0
    while done < len(inputs):
        size = max(1, min(len(inputs) - done, MAX_INPUTS) & ~1)  # tiles take one input or an even number
        stop = min(step + MAX_STEPS, len(path))
        loss += update_tile(
            rows, part(inputs, done, done + size), part(path, step, stop), rate, cbow, upcoming
        )
        done, step = (done, stop) if stop < len(path) else (done + size, 0)
        upcoming = part(upcoming, 0, 0)
    if cbow and rate > 0:
        scatter_gradient(rows, context, rows.hidden[0] + 1)
    return loss


@helper
def _decay(rows: Rows, numbers: np.ndarray, shift: int, amount: float) -> None:
    if amount > 0:
        for number in numbers:
            scale_row(rows, number >> shift, 1 / (1 + amount))


@helper
def _prefetch(rows: Rows, lesson: Lesson, i: int) -> None:
    """Start the chain of loads that later windows need: a path's offset, then its steps. And a word's row."""
    offsets, steps, _ = lesson.paths
    prefetch(offsets, lesson.keys[np.uint64(i + 6)])
    ahead = offsets[np.uint32(lesson.keys[np.uint64(i + 4)])]
    prefetch(steps, ahead)
    prefetch(steps, ahead + 16)
    prefetch_row(rows, lesson.windows.rows[np.uint64(i + lesson.window + 2)])
