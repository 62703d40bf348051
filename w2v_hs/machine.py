"""The cores and memory that this process may use, within a container's limits, and pools of threads."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any

from w2v_hs.errors import Error
from w2v_hs.settings import MAX_THREADS, check_number

_MEMBERSHIPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def thread_count(threads: int | None = None) -> int:
    """The threads asked for, or else one for each core that this process may use."""
    if threads is not None:
        return check_number("threads", threads, high=MAX_THREADS)
    return math.ceil(min(os.process_cpu_count() or 1, MAX_THREADS, _cpu_quota()))


@cache
def memory_size() -> float:
    """In bytes. Systems that promise memory they lack kill a run later, rather than fail its allocation."""
    if not hasattr(os, "sysconf"):
        return math.inf
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(size for (size,) in limits)])


@cache
def _cpu_quota() -> float:
    limits = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((quota / period for quota, period in limits if quota > 0), default=math.inf)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and for each group above it.

    The controller is "" for version 2 of control groups.
    """
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            for folder in (_GROUPS / controller / part for part in (group, *group.parents)):
                # A container sees only some of the groups, and "max" means no limit.
                with suppress(OSError, ValueError):
                    yield [int(number) for file in files for number in (folder / file).read_text().split()]


def ranks_launched() -> int:
    """How many processes mpiexec started along with this one.

    Slurm's tasks do not count. They are often independent, and a shell from srun looks like one of them.
    """
    size = os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("PMI_SIZE", "1")
    from_mpiexec = {"OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS", "HYDI_CONTROL_FD"} & os.environ.keys()
    return int(size) if from_mpiexec or size != os.environ.get("SLURM_STEP_NUM_TASKS") else 1


class ThreadPool(ThreadPoolExecutor):
    """A pool that says what to do when the system refuses it a thread."""

    def submit(self, *arguments: Any, **keywords: Any) -> Future[Any]:
        try:
            return super().submit(*arguments, **keywords)
        except RuntimeError as error:
            cause = "this process has reached its limit on memory or on threads"
            raise Error(f"Cannot start another thread: {cause}. Lower --threads.") from error


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """The results in order. It reads only a few items ahead of its caller."""
    remaining = iter(items)
    if len(first := list(islice(remaining, 2))) < 2:  # starting a thread takes longer than a small job
        yield from map(function, first)
        return
    with ThreadPool(threads) as pool:
        yield from pool.map(function, chain(first, remaining), buffersize=2 * threads)


def map_promptly[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map_ahead` for items from a pipe. Another thread waits for them, so that no result does."""

    def feed() -> None:
        try:
            for item in items:
                begun.put(pool.submit(function, item))
            begun.put(None)
        except Exception as error:
            begun.put(error)

    begun = Queue[Future[Result] | Exception | None](2 * threads)
    with ThreadPool(threads) as pool:
        Thread(target=feed, daemon=True).start()
        while job := begun.get():
            if isinstance(job, Exception):
                raise job
            yield job.result()
