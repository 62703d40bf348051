"""Replicas on several machines, merged through MPI collectives.

Each row has an owner. After a round, a rank sends its changes to their owners, who merge them by the
rule that threads use, and then send the result to everyone. All ranks end with the same bits.
Changes travel as records: a float32 row, followed by one int32 that says which row it belongs to.
Rows are sent without their padding, which depends on each rank's CPU.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from mpi4py import MPI
from mpi4py.util import pkl5

from w2v_hs.errors import Error
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.rows import merge_row
from w2v_hs.learning import Parameters
from w2v_hs.text.blocks import Share
from w2v_hs.training.merging import plan_for_ranks, round_length
from w2v_hs.training.team import Team

_MESSAGE_FLOATS = 1 << 19


class _Failure(NamedTuple):
    error: BaseException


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
            if isinstance(failure, _Failure):
                self._all_know = True
                raise failure.error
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
                self.gather(_Failure(error))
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
        records = np.empty((len(rows), self._rows.shape[1] + 1), np.float32)
        counts = list[int]()
        for part in owned:
            counts.append(_collect_changes(self._rows, self._agreed, part, records[sum(counts) :]))
        merged = _merged(self._all_to_all(records, counts), saturation[me::n_ranks])
        for part, changes in zip(owned, self._all_gather(merged), strict=True):
            _apply_changes(self._rows, self._agreed, part[_places(changes)], changes)

    def _all_to_all(self, records: np.ndarray, counts: list[int]) -> np.ndarray:
        """Send counts[r] records to each rank r, and return those sent here, in order of rank."""
        arriving = np.array(self.gather(counts))[:, self.share.number]
        received = np.empty((arriving.sum(), records.shape[1]), np.float32)
        width = records.shape[1]
        self._world.Alltoallv([records, np.multiply(counts, width)], [received, arriving * width])
        self.bytes_sent += 4 * width * (sum(counts) - counts[self.share.number])
        return received

    def _all_gather(self, records: np.ndarray) -> list[np.ndarray]:
        counts = np.array(self.gather(len(records)))
        received = np.empty((counts.sum(), records.shape[1]), np.float32)
        self._world.Allgatherv(records, [received, counts * records.shape[1]])
        self.bytes_sent += records.nbytes * (self.share.of - 1)
        return np.split(received, np.cumsum(counts)[:-1])


def _merged(records: np.ndarray, saturation: np.ndarray) -> np.ndarray:
    """One record for each owned row that some rank changed."""
    changed, homes, senders = np.unique(_places(records), return_inverse=True, return_counts=True)
    totals = np.zeros((len(changed) + 1, records.shape[1]), np.float32)
    _merge_changes(totals, homes, records, senders - 1, saturation[changed])
    totals.view(np.int32)[:-1, -1] = changed
    return totals[:-1]


def _places(records: np.ndarray) -> np.ndarray:
    return records.view(np.int32)[:, -1].copy()


@kernel
def _collect_changes(matrix: np.ndarray, agreed: np.ndarray, rows: np.ndarray, records: np.ndarray) -> int:
    """Write a record, labelled with its place in `rows`, for each that differs. Returns how many."""
    count, dim = 0, records.shape[1] - 1
    for place in range(len(rows)):
        now, then, record = matrix[rows[place]], agreed[rows[place]], records[count]
        changed = False
        for k in range(dim):
            record[k] = now[k] - then[k]
            changed |= now[k] != then[k]
        record[dim] = np.int32(place).view(np.float32)
        count += changed
    return count


@kernel
def _merge_changes(
    totals: np.ndarray, homes: np.ndarray, records: np.ndarray, rivals: np.ndarray, saturation: np.ndarray
) -> None:
    """Merge record i into totals[homes[i]]. Overwrites the records, and the last of the totals."""
    zero = totals[-1, :-1]
    for i in range(len(records)):
        zero[:] = 0
        merge_row(totals[homes[i], : len(zero)], records[i], zero, rivals[homes[i]], saturation[homes[i]])


@kernel
def _apply_changes(matrix: np.ndarray, agreed: np.ndarray, rows: np.ndarray, records: np.ndarray) -> None:
    """Add record i's changes to agreed[rows[i]], and make matrix agree."""
    for i in range(len(rows)):
        now, then, record = matrix[rows[i]], agreed[rows[i]], records[i]
        for k in range(len(record) - 1):
            now[k] = then[k] = then[k] + record[k]
