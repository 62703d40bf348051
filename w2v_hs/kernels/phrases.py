"""Joining phrases in a stream of token ids."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import kernel


class Trie(NamedTuple):
    """State t, for a token id t below `roots`, means that just this token has been read. All int32.

    A state's edges are first[state] to first[state + 1], sorted by token. Edge e leads to state roots + e.
    """

    roots: int
    first: np.ndarray
    tokens: np.ndarray  # what each edge reads
    phrases: np.ndarray  # the id of the phrase that ends with each edge, or -1


@kernel
def join_phrases(ids: np.ndarray, stop: int, trie: Trie, joined: np.ndarray) -> tuple[int, int]:
    """Copy ids to `joined`, taking the longest phrase at each position before `stop`.

    Returns how many ids were read and how many were written.
    """
    read = written = 0
    while read < stop:
        result, end = ids[read], read + 1
        if 0 <= result < trie.roots:
            state = np.int64(result)
            for at in range(read + 1, len(ids)):
                edge = np.int64(trie.first[state])
                edges = trie.first[state + 1] - trie.first[state]
                if edges == 0:
                    break
                while edges > 1:  # bisect, without branches
                    half = edges >> 1
                    edge += half * (trie.tokens[np.uint64(edge + half)] <= ids[at])
                    edges -= half
                if trie.tokens[edge] != ids[at]:
                    break
                if trie.phrases[edge] >= 0:
                    result, end = trie.phrases[edge], at + 1
                state = trie.roots + edge
        joined[written] = result
        read, written = end, written + 1
    return read, written


@kernel
def list_pairs(ids: np.ndarray, ranks: np.ndarray, pairs: np.ndarray) -> int:
    """Write first << 32 | second for neighbours whose ranks[id + 2] are not negative. Returns how many."""
    count, first = 0, -1
    for i in range(len(ids)):
        second = np.int64(ranks[np.uint32(ids[i] + 2)])
        pairs[np.uint64(count)] = first << 32 | second
        count += (first | second) >= 0
        first = second
    return count
