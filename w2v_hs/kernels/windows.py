"""From token ids to training windows: subsampling and the size of each window.

Every random choice is a hash of a seed and the token's position, so chunks agree about the tokens
where they overlap, and a resumed run needs no random state beyond its position.
"""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.simd import prefetch

LINE_END = -1  # in a stream of token ids
UNKNOWN = -2  # likewise, and in a table of word numbers
ALWAYS = 2**31  # the threshold of a choice that is always taken
SKIP_CHOICES = 256
LOOKAHEAD = 8  # kernels prefetch for this many windows past the last

# Each epoch turns a token's three draws by an irrational part of their ranges. So over the epochs they
# spread evenly, where fresh draws would clump.
_EPOCH_TURN = np.uint64(int(0.618034 * 2**31) << 33 | int(0.414214 * 2**17) << 16 | int(0.302776 * 2**16))


class Sampler(NamedTuple):
    """How tokens become windows."""

    tokens: np.ndarray  # uint32, by token id + 2: its word, and the chance that it stays, out of ALWAYS
    window: int
    shrink: bool
    skips: np.ndarray  # int32, SKIP_CHOICES equally likely depths at which a window enters its path


class Windows(NamedTuple):
    """The tokens that stayed, each with the number of context words on either side. All int32."""

    words: np.ndarray
    before: np.ndarray
    after: np.ndarray
    skips: np.ndarray  # how many leading steps of its path the window leaves out
    rows: np.ndarray  # the row of each word's vector


class Paths(NamedTuple):
    """Path k is steps[offsets[k]:offsets[k + 1]]. A step is 2 * row, plus 1 if it goes right."""

    offsets: np.ndarray  # int64
    steps: np.ndarray  # int32, padded at the end
    cached: int  # this many leading steps of a path are too busy to need prefetching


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


@kernel
def frame_windows(
    ids: np.ndarray,
    origin: int,
    begin: int,
    end: int,
    sampler: Sampler,
    dice: tuple[int, int],
    windows: Windows,
) -> tuple[int, int, int]:
    """Fill `windows`, bar its rows, from ids that start at corpus position `origin`.

    `dice` is a seed and an epoch. Returns (first, last, count): windows first to last are centred
    in ids[begin:end]. The others up to count are there as context.
    """
    words, before, after, skips, _ = windows
    seed, turned = dice[0], np.uint64(dice[1]) * _EPOCH_TURN
    count = line_start = first = last = 0
    for i in range(len(ids)):
        token = np.uint32(ids[i] + 2)
        prefetch(sampler.tokens, 2 * ids[np.uint64(min(i + 32, len(ids) - 1))] + 4)
        if token == LINE_END + 2:
            _end_line(after, max(line_start, count - sampler.window), count)
            line_start = count
        else:
            bits, at = random_bits(seed, origin + i) + turned, np.uint64(count)
            reach = 1 + (bit_field(bits, 16, 17) * sampler.window >> 17) if sampler.shrink else sampler.window
            words[at] = sampler.tokens[token, 0]
            before[at] = min(reach, count - line_start)
            after[at] = reach
            skips[at] = sampler.skips[np.uint64(bit_field(bits, 8, 8))]
            count += bit_field(bits, 33, 31) < sampler.tokens[token, 1]
        first = count if i < begin else first
        last = count if i < end else last
    _end_line(after, max(line_start, count - sampler.window), count)
    return first, last, count


@helper
def _end_line(after: np.ndarray, first: int, end: int) -> None:
    for i in range(first, end):
        after[i] = min(after[i], end - 1 - i)


@kernel
def locate_words(
    windows: Windows, first: int, last: int, end: int, alias: np.ndarray, met: np.ndarray
) -> None:
    """Fill the windows' rows up to `end`, and mark in `met` each centre word that has a context."""
    for i in range(end):
        word = np.uint32(windows.words[i])
        windows.rows[i] = alias[word]
        # Reading first keeps the cache line shared among threads.
        if not met[word] and first <= i < last and windows.before[i] + windows.after[i] > 0:
            met[word] = True


@kernel
def combine_contexts(
    windows: Windows, centres: np.ndarray, vectors: np.ndarray, mean: bool, combined: np.ndarray
) -> None:
    """Set combined[n] to the sum or mean of the vectors of the words around window centres[n]."""
    for n in range(len(centres)):
        i, total = centres[n], combined[n]
        scale = np.float32(1 / max(1, windows.before[i] + windows.after[i]) if mean else 1)
        for k in range(len(total)):
            total[k] = 0
        for j in range(i - windows.before[i], i + windows.after[i] + 1):
            if j != i:
                vector = vectors[windows.words[j]]
                for k in range(len(total)):
                    total[k] += scale * vector[k]
