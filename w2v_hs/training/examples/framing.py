"""The compiled loop that turns token ids into windows.

Every random choice is a hash of a seed and the token's position, so chunks agree about the tokens
where they overlap.
"""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.batch import Columns
from w2v_hs.kernels.constants import LINE_END
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.randomness import bit_field, random_bits
from w2v_hs.kernels.simd import prefetch

# Each epoch turns a token's three draws by an irrational part of their ranges. So over the epochs they
# spread evenly, where fresh draws would clump.
_EPOCH_TURN = np.uint64(int(0.618034 * 2**31) << 33 | int(0.414214 * 2**17) << 16 | int(0.302776 * 2**16))


class Sampler(NamedTuple):
    """How tokens become windows."""

    tokens: np.ndarray  # uint32, for each token id: its word, and the chance that it stays, out of ALWAYS
    window: int
    shrink: bool


@kernel
def frame_windows(
    ids: np.ndarray,
    origin: int,
    begin: int,
    end: int,
    sampler: Sampler,
    seed: int,
    epoch: int,
    columns: Columns,
) -> tuple[int, int, int]:
    """Make an example of each token that subsampling keeps, from ids that start at corpus position `origin`.

    Returns (first, last, count): examples first to last are centred in ids[begin:end], and the others
    up to count are there as context. The inputs are words, not yet rows.
    """
    inputs, begins, sizes, gaps, targets, draws = columns
    turned = np.uint64(epoch) * _EPOCH_TURN
    count = line_start = first = last = 0
    for i in range(len(ids)):
        token = np.uint32(ids[i])
        prefetch(sampler.tokens, 2 * ids[np.uint64(min(i + 32, len(ids) - 1))])
        if token == LINE_END:
            _end_line(columns, max(line_start, count - sampler.window), count)
            line_start = count
        else:
            bits, at = random_bits(seed, origin + i) + turned, np.uint64(count)
            reach = 1 + (bit_field(bits, 16, 17) * sampler.window >> 17) if sampler.shrink else sampler.window
            before = min(reach, count - line_start)
            inputs[at] = targets[at] = sampler.tokens[token, 0]
            begins[at], sizes[at], gaps[at] = count - before, before + reach, count
            draws[at] = bit_field(bits, 8, 8)
            count += bit_field(bits, 33, 31) < sampler.tokens[token, 1]
        first = count if i < begin else first
        last = count if i < end else last
    _end_line(columns, max(line_start, count - sampler.window), count)
    return first, last, count


@helper
def _end_line(columns: Columns, first: int, end: int) -> None:
    for i in range(first, end):
        columns.sizes[i] = min(columns.sizes[i], end - 1 - columns.begins[i])


@kernel
def mark_contexts(columns: Columns, first: int, last: int, has_context: np.ndarray) -> None:
    for i in range(first, last):
        word = np.uint32(columns.targets[i])
        if not has_context[word] and columns.sizes[i] > 0:  # reading first keeps the cache line shared
            has_context[word] = True
