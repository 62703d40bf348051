"""The workers of one run. `Team` is the threads of one process, and its subclasses are the other ways."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from w2v_hs.errors import SettingsError
from w2v_hs.learning import Parameters
from w2v_hs.machine import ThreadPool, ranks_launched, thread_count
from w2v_hs.text.blocks import WHOLE


class Team:
    """All the processes of a team call each method, in the same order."""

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
