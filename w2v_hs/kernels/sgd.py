"""The training loop: each window in turn goes through the tile."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.merge import HotRows, tick
from w2v_hs.kernels.tile import (
    MAX_INPUTS,
    MAX_STEPS,
    gather_context,
    prefetch,
    prefetch_row,
    scatter_gradient,
    update_tile,
)
from w2v_hs.kernels.windows import Paths, Windows

SKIPGRAM, CBOW_MEAN, CBOW_SUM = range(3)


class Rows(NamedTuple):
    """One worker's view of the table. Row numbers from `shared` on are private: add `shift` to them."""

    matrix: np.ndarray  # float32 (rows, width), where width is a multiple of the vector length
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
    losses: np.ndarray  # float32, written: each window's loss


@kernel
def learn(
    rows: Rows, lesson: Lesson, first: int, last: int, rate: float, slope: float
) -> tuple[float, int, int]:
    """Train on windows first to last, window i at rate + slope * i. At rate 0, only measure.

    Writes the shared rows without locks. Returns the loss, the predictions and the binary decisions.
    """
    _, before, after, inputs = lesson.windows
    offsets, steps, _ = lesson.paths
    loss, predictions, decisions = 0.0, 0, 0
    for i in range(first, last):
        tick(rows.matrix, rows.hot)
        _prefetch(rows, lesson, i)
        start, end = i - before[i], i + after[i] + 1
        lesson.losses[i] = 0
        if end - start > 1:
            # The first context word takes the centre's place for a moment, so the context is one slice.
            centre, inputs[i] = inputs[i], inputs[start]
            key = np.uint32(lesson.keys[i])
            path = steps[offsets[key] : offsets[key + 1]]
            now = np.float32(rate + slope * i)
            lesson.losses[i] = _learn_window(rows, inputs[start + 1 : end], path, lesson.architecture, now)
            inputs[i] = centre
            count = end - start - 1 if lesson.architecture == SKIPGRAM else 1
            loss += lesson.losses[i]
            predictions += count
            decisions += count * len(path)
    return loss, predictions, decisions


@helper
def _learn_window(rows: Rows, context: np.ndarray, path: np.ndarray, architecture: int, rate: float) -> float:
    cbow = architecture != SKIPGRAM
    if cbow:
        gather_context(rows, context, 1 / len(context) if architecture == CBOW_MEAN else 1, rows.hidden[0])
    inputs = rows.hidden if cbow else context
    loss, done = 0.0, 0
    while done < len(inputs):
        size = max(1, min(len(inputs) - done, MAX_INPUTS) & ~1)  # tiles take one input or an even number
        for step in range(0, len(path), MAX_STEPS):
            loss += update_tile(rows, inputs[done : done + size], path[step : step + MAX_STEPS], rate, cbow)
        done += size
    if cbow and rate > 0:
        scatter_gradient(rows, context, rows.hidden[0] + 1)
    return loss


@helper
def _prefetch(rows: Rows, lesson: Lesson, i: int) -> None:
    """Start the chain of loads that later windows need: a path's offset, its steps, then its rows."""
    offsets, steps, cached = lesson.paths
    prefetch(offsets, lesson.keys[i + 6])
    ahead = offsets[np.uint32(lesson.keys[i + 4])]
    prefetch(steps, ahead)
    prefetch(steps, ahead + 16)
    prefetch_row(rows, lesson.windows.rows[i + lesson.window + 2])
    key = np.uint32(lesson.keys[i + 1])
    for step in range(offsets[key] + cached, offsets[key + 1]):
        prefetch_row(rows, steps[np.uint64(step)] >> 1)
