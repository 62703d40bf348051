"""Replicas on several machines, merged through MPI collectives.

Each row has an owner. After a round, a rank sends its changes to their owners, who merge them by the
rule that threads use, and then send the result to everyone. All ranks end with the same bits.
Rows are sent without their padding, which depends on each rank's CPU.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5

from w2v_hs.errors import Error
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.rows import merge_row
from w2v_hs.learning import Parameters
from w2v_hs.text.blocks import Share
from w2v_hs.training.team import Team, plan_for_ranks, round_length

_MESSAGE_FLOATS = 1 << 19


class MpiTeam(Team):
    """Every exchange begins with `gather`, which is where a failed rank tells the others."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._world = pkl5.Intracomm(MPI.COMM_WORLD)  # pkl5 lifts the 2 GB limit on a message
        self.share = Share(self._world.rank, self._world.size)
        self._all_know = False

    def gather[Shared](self, value: Shared) -> list[Shared]:
        values = MPI.COMM_WORLD.allgather(value)
        for failure in values:
            if isinstance(failure, BaseException):
                self._all_know = True
                raise failure
        return values

    def each[Shared](self, value: Shared) -> Iterator[Shared]:
        for root in range(self.share.of):
            self.gather(None)
            yield self._world.bcast(value, root)

    @contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
            self.gather(None)
        except (Error, KeyboardInterrupt) as error:
            if not self._all_know:
                self.gather(error)
            raise
        except BaseException:
            # A bug may have struck inside a collective, where the others would wait for ever.
            traceback.print_exc()
            self._world.Abort(1)

    def replicate(self, parameters: Parameters, traffic: np.ndarray, chunks: int, steps: np.ndarray) -> None:
        self.round_length = round_length(self.share.of, max(self.gather(parameters.n_workers)))
        plan = plan_for_ranks(traffic, self.share.of, chunks / self.round_length, steps)
        self._plan = self.from_leader(plan)  # lest CPUs round it differently
        self._rows, self._round = parameters.vectors, 0
        self._agreed = np.empty_like(self._rows)  # this frees any earlier copy before the next is filled
        self._agreed[:] = self._rows

    def merge(self, everything: bool) -> None:
        self._round += 1
        longest = self._plan.periods[-1] if everything else self._round & -self._round
        due = np.searchsorted(self._plan.periods, longest, side="right")
        size = max(self.share.of, _MESSAGE_FLOATS // self._rows.shape[1])
        for start in range(0, due, size):
            part = slice(start, min(due, start + size))
            self._exchange(self._plan.rows[part], self._plan.saturation[part])

    def _exchange(self, rows: np.ndarray, saturation: np.ndarray) -> None:
        me, n_ranks = self.share
        owned = [rows[owner::n_ranks].copy() for owner in range(n_ranks)]
        sent = [self._changes(part) for part in owned]
        self.gather(None)
        places, changes = map(np.concatenate, zip(*self._world.alltoall(sent), strict=True))
        changed, homes, senders = np.unique(places, return_inverse=True, return_counts=True)
        totals = np.zeros((len(changed) + 1, changes.shape[1]), np.float32)
        _merge_changes(totals, homes, changes, senders - 1, saturation[me::n_ranks][changed])
        n_sent = sum(len(own) for own, _ in sent) - len(sent[me][0]) + len(changed) * (n_ranks - 1)
        self.bytes_sent += 4 * (changes.shape[1] + 1) * n_sent
        for part, (places, merged) in zip(owned, self._world.allgather((changed, totals[:-1])), strict=True):
            _apply_changes(self._rows, self._agreed, part[places], merged)

    def _changes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places among these rows of those that this rank has changed, and the changes."""
        places, changes = np.empty_like(rows), np.empty((len(rows), self._rows.shape[1]), np.float32)
        count = _collect_changes(self._rows, self._agreed, rows, places, changes)
        return places[:count], changes[:count]


@kernel
def _collect_changes(
    matrix: np.ndarray, agreed: np.ndarray, rows: np.ndarray, places: np.ndarray, changes: np.ndarray
) -> int:
    count = 0
    for place in range(len(rows)):
        now, then, change = matrix[rows[place]], agreed[rows[place]], changes[count]
        places[count], changed = place, False
        for k in range(len(change)):
            change[k] = now[k] - then[k]
            changed |= now[k] != then[k]
        count += changed
    return count


@kernel
def _merge_changes(
    totals: np.ndarray, homes: np.ndarray, changes: np.ndarray, rivals: np.ndarray, saturation: np.ndarray
) -> None:
    """Merge change i into totals[homes[i]]. Overwrites the changes, and the last of the totals."""
    zero = totals[-1]
    for i in range(len(changes)):
        zero[:] = 0
        merge_row(totals[homes[i]], changes[i], zero, rivals[homes[i]], saturation[homes[i]])


@kernel
def _apply_changes(matrix: np.ndarray, agreed: np.ndarray, rows: np.ndarray, changes: np.ndarray) -> None:
    """Add change i's changes to agreed[rows[i]], and make matrix agree."""
    for i in range(len(rows)):
        now, then, change = matrix[rows[i]], agreed[rows[i]], changes[i]
        for k in range(len(change)):
            now[k] = then[k] = then[k] + change[k]
