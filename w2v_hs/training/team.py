"""Who shares a run, and how often they merge their copies of the rows.

Every example writes the root, so threads that shared it would spend their time passing its cache lines
around. Each thread trains its own copy of the busiest rows instead, and each MPI rank its own copy of
all. A row is merged after about the same number of updates, however busy it is.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from w2v_hs.errors import SettingsError
from w2v_hs.learning import NO_COPIES, MergePlan, Parameters
from w2v_hs.machine import ThreadPool, ranks_launched, thread_count
from w2v_hs.text.blocks import WHOLE

_UNMERGED_UPDATES = 512  # of one row, summed over the threads
_UNMERGED_EXAMPLES = 16_384  # of the root, summed over the threads
_PERIODS = 512, 65_536
_UNMERGED_RANK_UPDATES = 128  # of one row, summed over the ranks
_UNMERGED_CHUNKS = 32  # likewise: two ranks can afford longer rounds than many
_CHUNKS_PER_THREAD = 8  # in a round, so that threads seldom wait for each other
_CURVATURE = 0.01  # of a row's loss, per prediction; fitted to where merging stays stable


class Team:
    """The threads of one process. In a subclass, all the processes call each method in the same order."""

    share = WHOLE
    bytes_sent = 0
    round_length: int | None = None  # how many chunks to train between merges, if there are any merges
    ticks_per_turn = sys.maxsize
    """How many windows, or their worth in lines, a worker learns before its loop yields."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    @property
    def is_leader(self) -> bool:
        return self.share.number == 0

    def run(self, loops: list[Iterator[None]], stop: Callable[[], None]) -> None:
        """Run each worker's loop to its end, the first on this thread. `stop` makes them all end soon."""

        def finish(loop: Iterator[None]) -> None:
            try:
                deque(loop, maxlen=0)
            finally:
                stop()

        with ThreadPool(len(loops)) as pool:
            try:
                others = [pool.submit(finish, loop) for loop in loops[1:]]
                finish(loops[0])
            finally:
                stop()
        for other in others:
            other.result()

    def gather[Shared](self, value: Shared) -> list[Shared]:
        """Every process's small value."""
        return [value]

    def each[Shared](self, value: Shared) -> Iterator[Shared]:
        """Every process's large value, one at a time."""
        yield value

    def from_leader[Shared](self, value: Shared) -> Shared:
        """The first process's value, however large."""
        return next(self.each(value))

    def replicate(self, parameters: Parameters, traffic: np.ndarray, chunks: int, steps: np.ndarray) -> None:
        """Plan how the processes are to merge their copies of all the rows. A lone one has nothing to do.

        `traffic` is each row's updates, of size `steps`, by this process in a pass of so many `chunks`.
        """

    def merge(self, everything: bool) -> None:
        """Call this after each round. Unless told to merge `everything`, rare rows wait for a later one."""

    @contextmanager
    def together(self) -> Iterator[None]:
        """If one process fails in this block, all do."""
        yield


def form_team(threads: int | Team | None, mpi: bool, writes_files: bool) -> Team:
    if isinstance(threads, Team):
        return threads
    if not mpi:
        if writes_files and (size := ranks_launched()) > 1:
            raise SettingsError(f"This is one of {size} parallel processes. Add --mpi, or start only one.")
        return Team(thread_count(threads))
    try:
        from w2v_hs.training.mpi import MpiTeam
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise SettingsError(f"--mpi needs an MPI library and the extra w2v-hs[mpi] ({reason}).") from error
    team = MpiTeam(thread_count(threads))
    if team.share.of == 1 and ranks_launched() > 1:
        raise SettingsError("The ranks cannot see each other. Use the launcher of the MPI that mpi4py loads.")
    return team if team.share.of > 1 else Team(team.threads)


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
