"""Drawing the noise words of negative sampling."""

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.simd import prefetch
from w2v_hs.kernels.windows import ALWAYS, Paths, bit_field, random_bits

_AHEAD = 32  # draws


@kernel
def build_alias_table(weights: np.ndarray, rows: np.ndarray, table: np.ndarray, stack: np.ndarray) -> None:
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
def draw_noise(words: np.ndarray, n_noise: int, table: np.ndarray, seed: int, paths: Paths) -> None:
    """Make path i for words[i]: that word going left, then noise words other than it going right."""
    offsets, steps, _ = paths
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
