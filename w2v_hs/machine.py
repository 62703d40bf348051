"""What the system gives this process: cores and memory within a container's limits, threads, and signals."""

import math
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any

from w2v_hs.errors import Error
from w2v_hs.settings import MAX_THREADS, Threads, check_number

_MEMBERSHIPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# Terminals, schedulers and MPI launchers send these too. Each system has only some of them.
_OTHER_ENDINGS = "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGALRM", "SIGBREAK"


def thread_count(threads: Threads = None) -> int:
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


def map_ahead[In, Out](job: Callable[[In], Out], items: Iterable[In], threads: int) -> Iterator[Out]:
    """The results in order. It reads only a few items ahead of its caller."""
    remaining = iter(items)
    if len(first := list(islice(remaining, 2))) < 2:  # starting a thread takes longer than a small job
        yield from map(job, first)
        return
    with ThreadPool(threads) as pool:
        yield from pool.map(job, chain(first, remaining), buffersize=2 * threads)


def map_promptly[In, Out](job: Callable[[In], Out], items: Iterable[In], threads: int) -> Iterator[Out]:
    """`map_ahead` for items from a pipe. Another thread waits for them, so that no result does."""

    def feed() -> None:
        try:
            for item in items:
                begun.put(pool.submit(job, item))
            begun.put(None)
        except Exception as error:
            begun.put(error)

    begun = Queue[Future[Out] | Exception | None](2 * threads)
    with ThreadPool(threads) as pool:
        Thread(target=feed, daemon=True).start()
        while outcome := begun.get():
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome.result()


def handle_endings(handler: Callable[..., object]) -> dict[int, Any]:
    """Give the ending signals to a handler, and return their former ones.

    Beyond SIGINT and SIGTERM, a signal is left alone if it is ignored, as SIGHUP is under nohup,
    or if the program has its own use for it.
    """
    others = [getattr(signal, name) for name in _OTHER_ENDINGS if hasattr(signal, name)]
    free = [number for number in others if signal.getsignal(number) in (signal.SIG_DFL, interrupt)]
    return {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM, *free)}


def interrupt(*_: object) -> None:
    """A handler that makes a signal act as Ctrl-C does."""
    raise KeyboardInterrupt


class StopRequest:
    """Whether a signal has asked the job to stop."""

    received = _at_once = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """In this block a signal only sets `received`, and it takes a second Ctrl-C to interrupt."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        former = handle_endings(self._handle) if on_main_thread else {}
        try:
            yield
        finally:
            for number, handler in former.items():
                signal.signal(number, handler)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Within `deferred`, a block that any signal interrupts, even one that came before it."""
        self._at_once = True
        try:
            if self.received:
                raise KeyboardInterrupt
            yield
        finally:
            self._at_once = False

    def _handle(self, number: int, _frame: object) -> None:
        # Only a person insists: a closing terminal, timeout and systemd all signal twice by themselves.
        insists = self.received and number == signal.SIGINT
        raises = insists or (self._at_once and not self.received)
        self.received = True
        if raises:
            raise KeyboardInterrupt
