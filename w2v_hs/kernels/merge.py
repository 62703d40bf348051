"""Merging private copies of rows into the shared ones. Threads and MPI ranks both use this rule."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel


class HotRows(NamedTuple):
    """A worker's copies of the busiest rows, busiest first."""

    shared: np.ndarray  # float32 (rows, width)
    homes: np.ndarray  # int32: each copy's row in `shared`
    private: np.ndarray  # float32 (rows, width): what the worker trains
    snapshot: np.ndarray  # the same shape: the shared rows at the last merge
    damping: np.ndarray  # float32
    periods: np.ndarray  # int64, rising powers of two: the windows between a row's merges
    clock: np.ndarray  # int64, one number: the windows so far


@kernel
def merge_rows(
    shared: np.ndarray, homes: np.ndarray, private: np.ndarray, snapshot: np.ndarray, damping: np.ndarray
) -> None:
    """Publish the change private - snapshot to shared[homes], then refresh both copies.

    Every worker fits a busy row by itself between merges, so the sum of their changes overshoots.
    Hence the part of a change that the others have already made is left out, and the rest is damped.
    """
    for r in range(len(homes)):
        now, mine, then = shared[homes[r]], private[r], snapshot[r]
        overlap, norm = np.float32(0), np.float32(1e-20)
        for k in range(len(now)):
            theirs = now[k] - then[k]
            overlap += (mine[k] - then[k]) * theirs
            norm += theirs * theirs
        made = min(max(overlap / norm, np.float32(0)), np.float32(1))
        weight = damping[r]
        for k in range(len(now)):
            value = now[k]
            value += weight * (mine[k] - then[k] - made * (value - then[k]))
            now[k] = mine[k] = then[k] = value


@helper
def tick(hot: HotRows) -> None:
    """Count one window, after merging the rows whose period is up."""
    due = 0
    while due < len(hot.periods) and hot.clock[0] & (hot.periods[due] - 1) == 0:
        due += 1
    if due:
        merge_rows(hot.shared, hot.homes[:due], hot.private, hot.snapshot, hot.damping)
    hot.clock[0] += 1
