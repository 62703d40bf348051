"""Deciding which rows need private copies, and how to merge them.

Every window writes the root, so threads that shared it would spend their time passing its cache lines
around. Each thread trains its own copy of the busiest rows instead, and each MPI rank its own copy of
all. A row is merged after about the same number of updates, however busy it is.
"""

import numpy as np

from w2v_hs.engine.table import NO_COPIES, MergePlan
from w2v_hs.engine.targets import noise_distribution
from w2v_hs.engine.worker import Recipe
from w2v_hs.model.tree import Tree
from w2v_hs.settings import Settings

HOT_ROWS = 2048
_UPDATES_PER_MERGE = 64
_UNMERGED_WINDOWS = 16_384  # of the root, summed over the threads
_PERIODS = 512, 65_536
_TOKENS_PER_WORKER = 50_000
_CURVATURE = 0.05  # of a row's loss, per prediction; fitted to where merging stays stable


def count_workers(threads: int, tokens: int) -> int:
    """Damping assumes that every worker stays busy, so a small corpus gets fewer."""
    return max(1, min(threads, tokens // _TOKENS_PER_WORKER))


def row_traffic(
    settings: Settings, kept: np.ndarray, counts: np.ndarray, tree: Tree | None, recipe: Recipe
) -> np.ndarray:
    """How often a window writes each word row and then each node row. `kept` counts subsampled tokens."""
    shares = kept / kept.sum()
    nodes = shares + settings.negative * noise_distribution(counts) if tree is None else tree.sum_up(shares)
    for level, share in zip(tree.levels if tree else [], recipe.level_shares, strict=False):
        nodes[level] *= share
    return np.concatenate([shares, nodes])


def plan_for_threads(traffic: np.ndarray, n_hot: int, workers: int, step: float) -> MergePlan:
    if workers == 1:
        return NO_COPIES
    shortest, longest = _PERIODS
    rows = np.argpartition(-traffic, n_hot - 1)[:n_hot]
    return plan_merges(traffic, rows, (max(shortest, _UNMERGED_WINDOWS // workers), longest), workers, step)


def plan_merges(
    traffic: np.ndarray, rows: np.ndarray, periods: tuple[int, int], workers: float, step: float
) -> MergePlan:
    """`traffic` is in updates per tick, `periods` bounds the ticks between merges, `step` is an update's size.

    In x = curvature * step * updates, one worker moves a row 1 - exp(-x) of the way to where it belongs.
    All the workers in turn would move it 1 - exp(-workers * x), and damping scales their sum to that:
    1 for a row that barely moves, and 1 / workers for one that each worker fits alone.
    """
    rows = rows[np.argsort(-traffic[rows], kind="stable")]
    busy = np.maximum(traffic[rows], 1e-12)
    ticks = 1 << np.log2(np.clip(_UPDATES_PER_MERGE / busy, *periods)).astype(np.int64)
    x = _CURVATURE * step * busy * ticks
    damping = np.expm1(-workers * x) / (workers * np.expm1(-x))
    return MergePlan(rows.astype(np.int32), ticks, damping.astype(np.float32))
