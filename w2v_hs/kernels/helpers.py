"""Tools for any kernel: a binary heap in arrays that the caller owns, and random numbers without state."""

from typing import NamedTuple, Self

import numpy as np

from w2v_hs.kernels.jit import helper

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
