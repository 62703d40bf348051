"""One pass over a corpus: its chunks in random order, which workers take in turn at a falling rate."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.errors import DivergedError
from w2v_hs.learning import Examples, Totals, Worker
from w2v_hs.settings import Settings
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.run import Position
from w2v_hs.training.team import Team

_CHUNK_TOKENS = 1 << 16
_CHUNK_WORK = 1 << 27  # keeps a chunk, and so the wait after Ctrl-C, well under a second
_CHUNKS = 2048  # long runs of one topic cost accuracy
_FEWEST_CHUNKS, _SMALL_CHUNK_TOKENS = 16, 4096
_POLL_SECONDS = 0.05
_BLOW_UP = 10  # above what a confident model loses on text of another kind
_SLACK = 50  # nats, for the luck of a few predictions


class Schedule(NamedTuple):
    """The seed and the epoch fix a pass's random choices. At rate 0 it only measures."""

    seed: int
    epoch: int = 0
    first_rate: float = 0.0
    last_rate: float = 0.0
    share: float = 1.0
    """The part of the corpus to cover."""

    def rate(self, fraction: float) -> float:
        return self.first_rate + (self.last_rate - self.first_rate) * fraction


class Pass:
    """`taken` chunks have been handed out, and `totals` covers the finished ones."""

    def __init__(
        self, corpus: EncodedCorpus, margin: int, settings: Settings, schedule: Schedule, start: Position
    ) -> None:
        self.schedule, self.taken, self.totals = schedule, start.chunk, start.totals
        order = np.random.default_rng([schedule.seed, schedule.epoch]).permutation(start.chunks)
        self._corpus = corpus
        covered = order[: math.ceil(schedule.share * start.chunks)]
        self._bounds = corpus.chunk_bounds(covered, start.chunks, margin)
        self._most_at_once = max(1, int(_most_tokens(settings) * start.chunks / max(1, corpus.size)))
        self._lock = threading.Lock()
        self._end = 0

    @classmethod
    def measuring(cls, corpus: EncodedCorpus, examples: Examples, settings: Settings) -> Self:
        """A whole pass that changes no vector, and draws the same examples every time."""
        start = Position(chunks=count_chunks(settings, max(corpus.lengths)))
        return cls(corpus, examples.margin(), settings, Schedule(settings.seed), start)

    def __len__(self) -> int:
        return len(self._bounds)

    def advance(self, team: Team, workers: list[Worker], chunks: int, pauses: Callable[[], bool]) -> None:
        """Work through so many chunks, or fewer if `pauses`, which runs on this thread, says so.

        On return, every chunk that was taken is finished and every private row is published.
        """
        self._end = min(len(self), self.taken + chunks)
        own, *others = (self._work(worker, len(workers), team.ticks_per_turn) for worker in workers)
        team.run([self._polling(own, pauses), *others], self._stop)

    def _work(self, worker: Worker, n_workers: int, ticks_per_turn: int) -> Iterator[None]:
        schedule, turn_size = self.schedule, ticks_per_turn // worker.ticks_per_example
        worker.merge()
        while taken := self._take(n_workers):
            chunks = self._corpus.read(self._bounds[taken.start : taken.stop])
            chosen = worker.prepare(chunks, schedule.seed, schedule.epoch)
            rate = schedule.rate(taken.start / len(self))
            slope = (schedule.rate(taken.stop / len(self)) - rate) / max(1, len(chosen))
            for start in range(0, len(chosen), turn_size):
                turn = chosen[start : start + turn_size]
                self._add(worker.learn(turn, rate, slope))
                yield
        worker.merge()

    def _polling(self, loop: Iterator[None], pauses: Callable[[], bool]) -> Iterator[None]:
        asked = time.monotonic()
        for _ in loop:
            if time.monotonic() - asked > _POLL_SECONDS:
                if pauses():
                    self._stop()
                asked = time.monotonic()
            yield

    def _stop(self) -> None:
        self._end = 0

    def _take(self, n_workers: int) -> range:
        """Several chunks at once, so that Python's lock is seldom needed, but fewer towards the end."""
        with self._lock:
            left = max(0, self._end - self.taken)
            count = min(left, self._most_at_once, left // (4 * n_workers) + 1)
            self.taken += count
            return range(self.taken - count, self.taken)

    def _add(self, totals: Totals) -> None:
        with self._lock:
            self.totals = Totals.sum([self.totals, totals])
        if self.schedule.first_rate > 0:
            check_loss(totals, _BLOW_UP)


def count_chunks(settings: Settings, tokens: int) -> int:
    """Small enough to shuffle well. The threads have no say, so any number can resume."""
    small = min(_SMALL_CHUNK_TOKENS, max(256, tokens / _FEWEST_CHUNKS))
    size = min(_most_tokens(settings), max(tokens / _CHUNKS, small))
    return max(1, min(tokens, math.ceil(tokens / size)))


def _most_tokens(settings: Settings) -> float:
    """How many tokens a worker may take at once, and still stop soon."""
    return min(_CHUNK_TOKENS, _CHUNK_WORK / settings.work_per_token)


def check_loss(totals: Totals, limit: float) -> None:
    """Refuse a loss of `limit` times that of guessing. A blow-up can be huge and still finite."""
    guessing = totals.decisions * math.log(2)
    if not totals.loss <= limit * guessing + _SLACK:
        raise DivergedError(
            f"Training diverged: the loss is {totals.mean_loss:.3g}, where guessing gives "
            f"{guessing / totals.predictions:.3g}. Lower --learning-rate."
        )
