"""Many short lists of numbers, kept in two arrays."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.kernels.constants import LINE_END
from w2v_hs.kernels.jit import kernel
from w2v_hs.matrices import frozen


class Ragged(NamedTuple):
    """List i is values[starts[i]:starts[i + 1]]."""

    starts: np.ndarray  # int64
    values: np.ndarray  # int32

    @classmethod
    def of_sizes(cls, sizes: Sequence[int] | np.ndarray, values: np.ndarray) -> Self:
        return cls(np.append(0, np.cumsum(sizes, dtype=np.int64)), values)

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[int]]) -> Self:
        return cls.of_sizes(list(map(len, lists)), np.fromiter(chain.from_iterable(lists), np.int32))

    @classmethod
    def of_lines(cls, ids: np.ndarray) -> Self:
        """Token ids, less the LINE_END after each line."""
        return cls.of_sizes(np.diff(np.flatnonzero(ids == LINE_END), prepend=-1) - 1, ids[ids != LINE_END])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        """The list that each value is in."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def take(self, chosen: np.ndarray) -> Self:
        begins, ends = self.starts[chosen], self.starts[chosen + 1]
        taken = self.of_sizes(ends - begins, np.empty((ends - begins).sum(), np.int32))
        _gather(frozen(self.values), begins, ends, taken.values)
        return taken


@kernel
def _gather(values: np.ndarray, begins: np.ndarray, ends: np.ndarray, gathered: np.ndarray) -> None:
    count = 0
    for line in range(len(begins)):
        for at in range(begins[line], ends[line]):
            gathered[np.uint64(count)] = values[np.uint64(at)]
            count += 1
