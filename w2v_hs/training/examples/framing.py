"""The compiled loop that turns token ids into windows.

Every random choice is a hash of a seed and the token's position, so chunks agree about the tokens
where they overlap.
"""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.batch import LOOKAHEAD, Columns
from w2v_hs.kernels.constants import LINE_END
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.randomness import bit_field, random_bits
from w2v_hs.kernels.simd import prefetch

# Each epoch turns a token's three draws by an irrational part of their ranges. So over the epochs they
# spread evenly, where fresh draws would clump.
_EPOCH_TURN = np.uint64(int(0.618034 * 2**31) << 33 | int(0.414214 * 2**17) << 16 | int(0.302776 * 2**16))
_NO_GAP = 2**31 - 1


class Sampler(NamedTuple):
    """How tokens become windows."""

    tokens: np.ndarray  # uint32, for each token id: its word, and its chances to stay and to be an input
    window: int
    shrink: bool
    has_context: np.ndarray  # bool, set for each word that gets one


@kernel
def frame_windows(
    ids: np.ndarray,
    bounds: np.ndarray,
    sampler: Sampler,
    seed: int,
    epoch: int,
    input_rows: np.ndarray,
    columns: Columns,
) -> int:
    """Make an example of each token that subsampling keeps, and return how many.

    The tokens in a chunk's margins are there only to be inputs, so their own examples are empty.
    """
    count = columns.places[0] = columns.inputs[0] = 0
    for chunk in range(len(bounds)):
        start = count
        first, last, count = _keep_tokens(ids, bounds[chunk], sampler, seed, epoch, columns, start)
        for i in range(start, count):
            at = np.uint64(i)
            word = np.uint32(columns.targets[at])
            # If this word is no input, the next overwrites it.
            columns.inputs[np.uint32(columns.places[at])] = input_rows[word]
            has_context = first <= i < last and columns.begins[at] + columns.sizes[at] > 0
            if has_context and not sampler.has_context[word]:  # reading first keeps the cache line shared
                sampler.has_context[word] = True
            _find_inputs(columns, i, has_context)
    for i in range(count, count + sampler.window + LOOKAHEAD):  # for the prefetcher to read
        columns.places[i] = columns.targets[i] = columns.draws[i] = 0
    return count


@helper
def _keep_tokens(
    ids: np.ndarray, bounds: np.ndarray, sampler: Sampler, seed: int, epoch: int, columns: Columns, count: int
) -> tuple[int, int, int]:
    """Append a chunk's tokens. For now `begins` and `sizes` hold each one's reach before and after it.

    Returns where the chunk's own examples begin and end, and where those of its margin end.
    """
    _, before, after, _, places, targets, draws = columns
    start, begin, end, stop, origin = bounds[0], bounds[1], bounds[2], bounds[3], bounds[4]
    turned, n_inputs = np.uint64(epoch) * _EPOCH_TURN, int(places[count])
    line_start = first = last = count
    for i in range(start, stop):
        token = np.uint32(ids[np.uint64(i)])
        prefetch(sampler.tokens, 3 * ids[np.uint64(min(i + 32, stop - 1))])
        if token == LINE_END:
            _end_line(after, max(line_start, count - sampler.window), count)
            line_start = count
        else:
            bits, at = random_bits(seed, origin + i - start) + turned, np.uint64(count)
            reach = 1 + (bit_field(bits, 16, 17) * sampler.window >> 17) if sampler.shrink else sampler.window
            before[at], after[at], places[at] = min(reach, count - line_start), reach, n_inputs
            targets[at], draws[at] = sampler.tokens[token, 0], bit_field(bits, 8, 8)
            chance = bit_field(bits, 33, 31)  # one for both, so that every input stays
            count += chance < sampler.tokens[token, 1]
            n_inputs += chance < sampler.tokens[token, 2]
        first = count if i < begin else first
        last = count if i < end else last
    _end_line(after, max(line_start, count - sampler.window), count)
    places[count] = n_inputs
    return first, last, count


@helper
def _end_line(after: np.ndarray, first: int, end: int) -> None:
    for i in range(first, end):
        after[i] = min(after[i], end - 1 - i)


@helper
def _find_inputs(columns: Columns, i: int, wanted: bool) -> None:
    """Turn an example's reach among the tokens into its range among the inputs."""
    _, begins, sizes, gaps, places, _, _ = columns
    at = np.uint64(i)
    is_input = places[np.uint64(i + 1)] - places[at]
    begin, end = places[np.uint64(i - begins[at])], places[np.uint64(i + 1 + sizes[at])]
    begins[at], sizes[at], gaps[at] = (
        begin,
        (end - begin - is_input) * wanted,
        places[at] if is_input else _NO_GAP,
    )
