"""Hogwild threads that take chunks in turn."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from w2v_hs.engine.table import MergePlan, Table
from w2v_hs.engine.worker import Task, Totals, Worker
from w2v_hs.errors import DivergedError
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
        """Work up to turn `stop`. This thread calls `should_pause` often, and ends early if it says so.

        On return, every chunk before `turn` is finished and every private row is published.
        """
        self._stop = stop
        with ThreadPoolExecutor(len(self._workers)) as pool:
            try:
                jobs = [pool.submit(self._work, worker) for worker in self._workers]
                while True:
                    done, busy = wait(jobs, _POLL_SECONDS, FIRST_EXCEPTION)
                    for job in done:
                        job.result()
                    if not busy or should_pause():
                        break
            finally:
                self._stop = 0
        for job in jobs:
            job.result()

    def _work(self, worker: Worker) -> None:
        worker.merge()
        while (turn := self._take()) is not None:
            windows = worker.prepare(self._sweep.chunk(turn), self._sweep.stage.seed, self._sweep.stage.epoch)
            self._add(worker.learn(windows, *self._sweep.rates(turn)))
        worker.merge()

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
