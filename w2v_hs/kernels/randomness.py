"""Random numbers as a hash of a seed and a position, so that a run needs no random state to resume."""

import numpy as np

from w2v_hs.kernels.jit import helper

ALWAYS = 2**31  # the threshold of a choice that is always taken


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
