"""The workers of one run. `Team` is the threads of one process, and its subclasses are the other ways."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from w2v_hs.corpus.blocks import WHOLE
from w2v_hs.parallel import ThreadPool

Value = TypeVar("Value")


class Replica:
    """A process's copy of all the rows. A lone process has nobody to merge its copy with."""

    round_length: int | None = None
    """How many chunks to train between merges, if there are any merges."""

    def merge(self, everything: bool) -> None:
        """Call this after each round. Unless told to merge `everything`, rare rows wait for a later one."""


class Team:
    """All the processes of a team call each method, in the same order."""

    share = WHOLE
    bytes_sent = 0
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

    def gather(self, value: Value) -> list[Value]:
        """Every process's small value."""
        return [value]

    def each(self, value: Value) -> Iterator[Value]:
        """Every process's large value, one at a time."""
        yield value

    def from_leader(self, value: Value) -> Value:
        """The first process's value, however large."""
        return next(self.each(value))

    def replica(
        self, rows: np.ndarray, traffic: np.ndarray, workers: int, chunks: int, steps: np.ndarray
    ) -> Replica:
        """`traffic` is each row's updates, of size `steps`, by this process in a pass of so many `chunks`."""
        return Replica()

    @contextmanager
    def together(self) -> Iterator[None]:
        """If one process fails in this block, all do."""
        yield


class InterleavedTeam(Team):
    """Workers that take turns on one thread: repeatable, and as stale as on that many real cores.

    Few cores hide faults in merging, so tests and benchmarks pass one of these as `threads`.
    """

    ticks_per_turn = 256  # fewer than between any two merges

    def run(self, loops: list[Iterator[None]], stop: Callable[[], None]) -> None:
        while loops:
            loops = [loop for loop in loops if next(loop, StopIteration) is None]
