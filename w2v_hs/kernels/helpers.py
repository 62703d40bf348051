"""Tools for any kernel: a binary heap, random numbers without state, and lists of lists."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.matrices import frozen

ALWAYS = 2**31  # the threshold of a choice that is always taken


class Heap(NamedTuple):
    bounds: np.ndarray  # float64
    entries: np.ndarray  # int32

    @classmethod
    def of_size(cls, size: int) -> Self:
        return cls(np.empty(size), np.empty(size, np.int32))


@helper
def push(heap: Heap, size: int, bound: float, entry: int) -> int:
    at = size
    while at and heap.bounds[np.uint64(at - 1 >> 1)] < bound:
        parent = np.uint64(at - 1 >> 1)
        heap.bounds[np.uint64(at)], heap.entries[np.uint64(at)] = heap.bounds[parent], heap.entries[parent]
        at = at - 1 >> 1
    heap.bounds[np.uint64(at)], heap.entries[np.uint64(at)] = bound, entry
    return size + 1


@helper
def pop(heap: Heap, size: int) -> int:
    """Sink the gap at the top to the bottom, with no unpredictable branch, and fill it with the last."""
    size, at = size - 1, 0
    while 2 * at + 2 <= size:
        larger = 2 * at + 1 + (heap.bounds[np.uint64(2 * at + 2)] > heap.bounds[np.uint64(2 * at + 1)])
        heap.bounds[np.uint64(at)] = heap.bounds[np.uint64(larger)]
        heap.entries[np.uint64(at)] = heap.entries[np.uint64(larger)]
        at = larger
    if at < size:
        push(heap, at, heap.bounds[np.uint64(size)], heap.entries[np.uint64(size)])
    return size


@helper
def random_bits(seed: int, position: int) -> np.uint64:
    """The SplitMix64 generator's output at a position."""
    bits = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def bit_field(bits: np.uint64, lowest: int, size: int) -> np.int64:
    return np.int64(bits >> np.uint64(lowest)) & ((1 << size) - 1)


class Ragged(NamedTuple):
    """List i is values[starts[i]:starts[i + 1]]."""

    starts: np.ndarray  # int64
    values: np.ndarray

    @classmethod
    def of_sizes(cls, sizes: Sequence[int] | np.ndarray, values: np.ndarray) -> Self:
        return cls(np.append(0, np.cumsum(sizes, dtype=np.int64)), values)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        """The list that each value is in."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def take(self, chosen: np.ndarray) -> Self:
        begins, ends = self.starts[chosen], self.starts[chosen + 1]
        taken = self.of_sizes(ends - begins, np.empty((ends - begins).sum(), self.values.dtype))
        _gather(frozen(self.values), begins, ends, taken.values)
        return taken


@kernel
def _gather(values: np.ndarray, begins: np.ndarray, ends: np.ndarray, gathered: np.ndarray) -> None:
    count = 0
    for line in range(len(begins)):
        for at in range(begins[line], ends[line]):
            gathered[np.uint64(count)] = values[np.uint64(at)]
            count += 1
