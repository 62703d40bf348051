"""Applying phrases to a stream of token ids."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.lexicon import Lexicon
from w2v_hs.kernels.constants import LINE_END
from w2v_hs.kernels.jit import kernel
from w2v_hs.model.spelling import PHRASE_JOINER
from w2v_hs.model.trained import Phrase


class Trie(NamedTuple):
    """State t, for a token id t below `roots`, means that just this token has been read. All int32.

    A state's edges are first[state] to first[state + 1], sorted by token. Edge e leads to state roots + e.
    """

    roots: int
    first: np.ndarray
    tokens: np.ndarray  # what each edge reads
    phrases: np.ndarray  # the id of the phrase that ends with each edge, or -1


class Joiner:
    """From left to right, replaces the longest phrase that starts at each token with its joined word."""

    def __init__(self, phrases: Sequence[Phrase], lexicon: Lexicon) -> None:
        self._trie, self._reach = _build_trie(phrases, lexicon), max(map(len, phrases)) - 1

    def __call__(self, stream: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        rest = np.empty(0, np.int32)
        for block in stream:
            ids = np.concatenate([rest, block])
            # A phrase may go on in the next block. The last block always ends a line.
            stop = len(ids) if len(ids) and ids[-1] == LINE_END else len(ids) - self._reach
            joined = np.empty_like(ids)
            read, written = _join_phrases(ids, stop, self._trie, joined)
            rest = ids[read:]
            yield joined[:written]


def _build_trie(phrases: Sequence[Phrase], lexicon: Lexicon) -> Trie:
    """Edges are made a depth at a time, which leaves them sorted by state and then by token."""
    tokens = lexicon.intern(list(chain.from_iterable(phrases))).astype(np.int64)
    joined = lexicon.intern([PHRASE_JOINER.join(phrase) for phrase in phrases])
    lengths = np.array([len(phrase) for phrase in phrases])
    starts, roots = np.cumsum(lengths) - lengths, len(lexicon)
    states, edges, n_edges = tokens[starts], [], 0
    for depth in range(1, lengths.max()):
        going = np.flatnonzero(lengths > depth)
        keys, numbers = np.unique(states[going] << 32 | tokens[starts[going] + depth], return_inverse=True)
        states[going] = roots + n_edges + numbers
        edges.append(keys)
        n_edges += len(keys)
    keys = np.concatenate(edges)
    ends = np.full(n_edges, -1, np.int32)
    ends[states - roots] = joined
    first = np.searchsorted(keys >> 32, np.arange(roots + n_edges + 1))
    return Trie(roots, first.astype(np.int32), keys.astype(np.int32), ends)


@kernel
def _join_phrases(ids: np.ndarray, stop: int, trie: Trie, joined: np.ndarray) -> tuple[int, int]:
    """Copy ids to `joined`, taking the longest phrase at each position before `stop`.

    Returns how many ids were read and how many were written.
    """
    read = written = 0
    while read < stop:
        result, end = ids[read], read + 1
        if result < trie.roots:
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
