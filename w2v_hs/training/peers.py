"""The seam between one machine and many. This is the lone process; `mpi.py` is the cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from w2v_hs.corpus.sources import WHOLE
from w2v_hs.errors import SettingsError
from w2v_hs.machine import ranks_launched

Value = TypeVar("Value")
Merger = Callable[[bool], None]


class Peers:
    """The processes of one run. All of them call each method, in the same order."""

    share = WHOLE
    bytes_sent = 0

    @property
    def is_leader(self) -> bool:
        return self.share.number == 0

    def gather(self, value: Value) -> list[Value]:
        """Every process's small value."""
        return [value]

    def each(self, value: Value) -> Iterator[Value]:
        """Every process's large value, one at a time."""
        yield value

    def from_leader(self, value: Value) -> Value:
        """The first process's value, however large."""
        return value

    def round_length(self, workers: int) -> int | None:
        """The chunks between merges, if there are any merges."""
        return None

    def merger(self, rows: np.ndarray, traffic: np.ndarray, rounds: float, step: float) -> Merger:
        """A function to call after each round, which merges the replicas: wholly, if given True.

        `traffic` is each row's updates on one rank in an epoch, which has so many `rounds`.
        """
        return lambda everything: None

    @contextmanager
    def together(self) -> Iterator[None]:
        """If one process fails in this block, all do."""
        yield


def connect(mpi: bool, writes_files: bool) -> Peers:
    if not mpi:
        if writes_files and (size := ranks_launched()) > 1:
            raise SettingsError(f"This is one of {size} parallel processes. Add --mpi, or start only one.")
        return Peers()
    try:
        from w2v_hs.training.mpi import Cluster
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise SettingsError(f"--mpi needs an MPI library and the extra w2v-hs[mpi] ({reason}).") from error
    cluster = Cluster()
    if cluster.share.of == 1 and ranks_launched() > 1:
        raise SettingsError("The ranks cannot see each other. Use the launcher of the MPI that mpi4py loads.")
    return cluster if cluster.share.of > 1 else Peers()
