"""Merging private copies of rows into the shared ones. Threads and MPI ranks both use this rule."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel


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
    due = 0
    while due < len(hot.periods) and hot.clock[0] & (hot.periods[due] - 1) == 0:
        due += 1
    if due:
        merge_hot_rows(hot, due)
    hot.clock[0] += 1
