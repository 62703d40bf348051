"""Many workers taking turns on one thread: repeatable, and as stale as on that many real cores.

with interleaved():
    w2v_hs.train("corpus.txt", threads=16)
"""

from collections import deque
from unittest import mock

from w2v_hs.training.team import Team

TURN = 256  # windows, fewer than between any two merges


class InterleavedTeam(Team):
    def advance(self, stop, should_pause):
        self._stop = stop
        turns = deque(self._take_turns(worker) for worker in self._workers)
        while turns:
            worker = turns.popleft()
            if next(worker, False):
                turns.append(worker)

    def _take_turns(self, worker):
        worker.merge()
        while (turn := self._take()) is not None:
            stage, (first_rate, last_rate) = self._sweep.stage, self._sweep.rates(turn)
            windows = worker.prepare(self._sweep.chunk(turn), stage.seed, stage.epoch)
            for start in range(0, len(windows), TURN):
                rate = first_rate + (last_rate - first_rate) * start / len(windows)
                self._add(worker.learn(windows[start : start + TURN], rate, rate))
                yield True
        worker.merge()


def interleaved():
    return mock.patch("w2v_hs.training.trainer.Team", InterleavedTeam)
