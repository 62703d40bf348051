"""Deciding which rows need private copies, and how to merge them.

Every example writes the root, so threads that shared it would spend their time passing its cache lines
around. Each thread trains its own copy of the busiest rows instead, and each MPI rank its own copy of
all. A row is merged after about the same number of updates, however busy it is.
"""

import numpy as np

from w2v_hs.learning import NO_COPIES, MergePlan

_UNMERGED_UPDATES = 512  # of one row, summed over the threads
_UNMERGED_EXAMPLES = 16_384  # of the root, summed over the threads
_PERIODS = 512, 65_536
_UNMERGED_RANK_UPDATES = 2048  # of one row, summed over the ranks
_UNMERGED_CHUNKS = 32  # likewise: two ranks can afford longer rounds than many
_CHUNKS_PER_THREAD = 8  # in a round, so that threads seldom wait for each other
_CURVATURE = 0.01  # of a row's loss, per prediction; fitted to where merging stays stable


def plan_for_threads(traffic: np.ndarray, n_hot: int, workers: int, steps: np.ndarray) -> MergePlan:
    if workers == 1:
        return NO_COPIES
    shortest, longest = _PERIODS
    rows = np.argpartition(-traffic, n_hot - 1)[:n_hot]
    periods = max(shortest, _UNMERGED_EXAMPLES // workers), longest
    return _plan_merges(traffic, rows, periods, _UNMERGED_UPDATES / workers, steps)


def round_length(ranks: int, workers: int) -> int:
    """The chunks that each rank trains before it meets the others."""
    return workers * max(_CHUNKS_PER_THREAD, _UNMERGED_CHUNKS // ranks)


def plan_for_ranks(traffic: np.ndarray, ranks: int, rounds: float, steps: np.ndarray) -> MergePlan:
    """`traffic` is each row's updates on one rank in an epoch, which has so many `rounds`.

    A rare word learns from few examples, of which each rank sees only a share. So the more ranks there
    are, the more often in an epoch even the rarest rows are merged.
    """
    periods = 1, max(1, int(2 * rounds / ranks))
    rows = np.arange(len(traffic))
    return _plan_merges(traffic / rounds, rows, periods, _UNMERGED_RANK_UPDATES / ranks, steps)


def _plan_merges(
    traffic: np.ndarray, rows: np.ndarray, periods: tuple[int, int], updates: float, steps: np.ndarray
) -> MergePlan:
    """Merge each row after about so many `updates` of its size in `steps`, but within `periods` ticks.

    `traffic` is in updates per tick.
    A worker moves a row about x / (1 + x) of the way to where it belongs between merges, where x grows
    with the size and number of its updates. That share is the row's saturation.
    """
    rows = rows[np.argsort(-traffic[rows], kind="stable")]
    busy = np.maximum(traffic[rows], 1e-12)
    ticks = 1 << np.log2(np.clip(updates / busy, *periods)).astype(np.int64)
    x = _CURVATURE * steps[rows] * busy * ticks
    return MergePlan(rows.astype(np.int32), ticks, (x / (1 + x)).astype(np.float32))
