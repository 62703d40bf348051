"""Hogwild threads that take chunks in turn."""

import math
import threading
import time
from collections.abc import Callable

from w2v_hs.engine.table import MergePlan, Table
from w2v_hs.engine.worker import Task, Totals, Worker
from w2v_hs.errors import DivergedError
from w2v_hs.parallel import ThreadPool
from w2v_hs.training.schedule import Sweep

_POLL_SECONDS = 0.05
_BLOW_UP = 10  # above what a confident model loses on text of another kind
_SLACK = 50  # nats, for the luck of a few predictions


class Team:
    """Works through a sweep. `turn` chunks have been taken, and `totals` covers the finished ones."""

    def __init__(
        self, table: Table, plan: MergePlan, task: Task, sweep: Sweep, turn: int, totals: Totals
    ) -> None:
        self.turn, self.totals = turn, totals
        self._sweep, self._stop = sweep, turn
        self._workers = [Worker(*table.view(number, plan), task) for number in range(table.n_workers)]
        self._lock = threading.Lock()

    def advance(self, stop: int, should_pause: Callable[[], bool]) -> None:
        """Work up to turn `stop`. This thread works too, and ends early if `should_pause` says so.

        On return, every chunk before `turn` is finished and every private row is published.
        """
        self._stop = stop
        own, *others = self._workers
        with ThreadPool(len(self._workers)) as pool:
            try:
                jobs = [pool.submit(self._work, worker) for worker in others]
                self._work(own, should_pause)
            finally:
                self._stop = 0
        for job in jobs:
            job.result()

    def _work(self, worker: Worker, should_pause: Callable[[], bool] = lambda: False) -> None:
        stage, asked = self._sweep.stage, time.monotonic()
        try:
            worker.merge()
            while (turn := self._take()) is not None:
                windows = worker.prepare(self._sweep.chunk(turn), stage.seed, stage.epoch)
                self._add(worker.learn(windows, *self._sweep.rates(turn)))
                if time.monotonic() - asked > _POLL_SECONDS:
                    if should_pause():
                        break
                    asked = time.monotonic()
            worker.merge()
        finally:
            self._stop = 0  # whatever ends one worker ends them all

    def _take(self) -> int | None:
        with self._lock:
            if self.turn >= self._stop:
                return None
            self.turn += 1
            return self.turn - 1

    def _add(self, totals: Totals) -> None:
        with self._lock:
            self.totals = Totals.sum([self.totals, totals])
        if self._sweep.stage.rates[0] > 0:
            check_loss(totals, _BLOW_UP)


def check_loss(totals: Totals, limit: float) -> None:
    """Refuse a loss of `limit` times that of guessing. A blow-up can be huge and still finite."""
    guessing = totals.decisions * math.log(2)
    if not totals.loss <= limit * guessing + _SLACK:
        raise DivergedError(
            f"Training diverged: the loss is {totals.mean_loss:.3g}, where guessing gives "
            f"{guessing / totals.predictions:.3g}. Lower --learning-rate."
        )
