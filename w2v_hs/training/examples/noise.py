"""Negative sampling: an example tells its target from random noise words."""

import numpy as np

from w2v_hs.kernels.batch import Paths
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.randomness import ALWAYS, bit_field, random_bits
from w2v_hs.kernels.simd import prefetch
from w2v_hs.kernels.tile import STEP_PADDING

_AHEAD = 32  # draws


class NoiseTargets:
    """`Targets` with fresh noise words for each example, which all its inputs share."""

    def __init__(self, counts: np.ndarray, n_noise: int) -> None:
        weights = counts**0.75
        self._chances, self._n_noise = weights / weights.sum(), n_noise

    def sum_up(self, counts: np.ndarray) -> np.ndarray:
        return counts

    def traffic(self, shares: np.ndarray) -> np.ndarray:
        return shares + self._n_noise * self._chances

    def locate(self, rows: np.ndarray) -> None:
        size = len(self._chances)
        self._table = np.empty((size, 3), np.uint32)
        _build_alias_table(self._chances * size, rows, self._table, np.empty(size, np.int32))

    def paths(self, targets: np.ndarray, seed: int) -> tuple[np.ndarray, Paths]:
        steps = np.zeros(len(targets) * (self._n_noise + 1) + STEP_PADDING, np.int32)
        paths = Paths(np.empty(len(targets) + 1, np.int64), steps)
        _draw_noise(targets, self._n_noise, self._table, seed, paths)
        return np.arange(len(targets), dtype=np.int32), paths


@kernel
def _build_alias_table(weights: np.ndarray, rows: np.ndarray, table: np.ndarray, stack: np.ndarray) -> None:
    """Vose's alias method: table[i] = (the chance of word i out of ALWAYS, its row, the other word's row).

    `weights` average 1 and are overwritten. In the scratch `stack`, light words grow from the start
    and heavy ones from the end.
    """
    light, heavy = 0, len(weights)
    for word in range(len(weights)):
        table[word, 0], table[word, 1], table[word, 2] = ALWAYS, rows[word], rows[word]
        if weights[word] < 1:
            stack[light] = word
            light += 1
        else:
            heavy -= 1
            stack[heavy] = word
    while light > 0 and heavy < len(weights):
        word, donor = stack[light - 1], stack[heavy]
        table[word, 0], table[word, 2] = weights[word] * ALWAYS, rows[donor]
        weights[donor] -= 1 - weights[word]
        if weights[donor] < 1:
            stack[light - 1] = donor
            heavy += 1
        else:
            light -= 1


@kernel
def _draw_noise(words: np.ndarray, n_noise: int, table: np.ndarray, seed: int, paths: Paths) -> None:
    """Make path i for words[i]: that word going left, then noise words other than it going right."""
    offsets, steps = paths.offsets, paths.steps
    end = 0
    for i in range(len(words)):
        target = table[np.uint32(words[i]), 1]
        offsets[i], steps[end] = end, 2 * target
        end += 1
        for draw in range(i * n_noise, (i + 1) * n_noise):
            prefetch(table, 3 * _slot(random_bits(seed, draw + _AHEAD), table))
            bits = random_bits(seed, draw)
            slot = np.uint64(_slot(bits, table))
            noise = table[slot, np.uint64(1 + (bit_field(bits, 33, 31) >= table[slot, 0]))]
            steps[np.uint64(end)] = 2 * noise + 1
            end += noise != target
    offsets[len(words)] = end


@helper
def _slot(bits: np.uint64, table: np.ndarray) -> np.int64:
    return bit_field(bits, 0, 33) * len(table) >> 33
