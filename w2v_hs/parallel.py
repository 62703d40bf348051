"""Pools of threads, and a map over them for streams too long to hold."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from w2v_hs.errors import Error

Item = TypeVar("Item")
Result = TypeVar("Result")


class ThreadPool(ThreadPoolExecutor):
    """A pool that says what to do when the system refuses it a thread."""

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Future[Result]:
        try:
            return super().submit(function, *arguments, **keywords)
        except RuntimeError as error:
            raise Error(
                "Cannot start another thread: this process has reached its limit on memory or on threads. "
                "Lower --threads."
            ) from error


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """The results in order. Unlike `Executor.map`, it reads only a few items ahead of its caller."""
    remaining = iter(items)
    if len(first := list(islice(remaining, 2))) < 2:  # starting a thread takes longer than a small job
        yield from map(function, first)
        return
    with ThreadPool(threads) as pool:
        started: deque[Future[Result]] = deque()
        for item in chain(first, remaining):
            started.append(pool.submit(function, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
