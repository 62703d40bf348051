"""The exact search for the likeliest words, compiled: open the likeliest subtree until k leaves come out.

No leaf is likelier than its subtree, so leaves come out of the heap best first.
"""

import math
from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.heap import Heap, pop, push
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.simd import prefetch
from w2v_hs.matrices import frozen
from w2v_hs.trees.tree import Tree


class Queries(NamedTuple):
    """Each is a weighted sum of the distributions that some hidden vectors give."""

    hidden: np.ndarray  # float32 (queries, components, dim)
    weights: np.ndarray  # float64 (queries, components), with any zeros last
    offsets: np.ndarray  # int64: query q never gets banned[offsets[q]:offsets[q + 1]]
    banned: np.ndarray  # int32


class _Frontier(NamedTuple):
    heap: Heap  # the most that a leaf under each subtree can score, and the subtree's row in the next two
    children: np.ndarray  # int32
    masses: np.ndarray  # float64 (rows, components): the weighted chance of reaching each child


class PrunedSearch:
    """A word scores its probability times its factor. A factor of 0 rules it out, at no cost to a query."""

    def __init__(self, tree: Tree, node_vectors: np.ndarray, factors: np.ndarray) -> None:
        self._children, self._nodes = (frozen(array) for array in (tree.children, node_vectors))
        self._ceilings = np.concatenate([tree.reduce_up(np.maximum, factors), factors[::-1]])  # by child

    def run(self, queries: Queries, k: int, budget: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each query's best words and their scores. Any thread may call this.

        Rows end in -1 if there are too few words, or if `budget` nodes were opened without finding them.
        """
        size, components = 2 * min(budget or len(self._nodes), len(self._nodes)) + 1, queries.weights.shape[1]
        frontier = _Frontier(Heap.of_size(size), np.empty(size, np.int32), np.empty((size, components)))
        words, scores = np.full((len(queries.hidden), k), -1, np.int32), np.zeros((len(queries.hidden), k))
        _search(
            self._children,
            self._nodes,
            self._ceilings,
            queries._replace(hidden=frozen(queries.hidden)),
            frontier,
            words,
            scores,
        )
        return words, scores


@kernel
def _search(
    children: np.ndarray,
    nodes: np.ndarray,
    ceilings: np.ndarray,
    queries: Queries,
    frontier: _Frontier,
    words: np.ndarray,
    scores: np.ndarray,
) -> None:
    for q in range(len(words)):
        components = 0
        while components < queries.weights.shape[1] and queries.weights[q, components] > 0:
            frontier.masses[0, components] = queries.weights[q, components]
            components += 1
        frontier.heap.bounds[0] = frontier.heap.entries[0] = frontier.children[0] = found = 0
        size, rows = int(components > 0), 1
        while size and found < words.shape[1]:
            bound, row = frontier.heap.bounds[0], frontier.heap.entries[0]
            size = pop(frontier.heap, size)
            child = frontier.children[row]
            if child >= 0:
                if rows + 2 > len(frontier.children):
                    break
                size = _open(
                    children, nodes, ceilings, queries.hidden[q], components, frontier, row, rows, size
                )
                rows += 2
            elif not _is_banned(queries, q, ~child):
                words[q, found], scores[q, found] = ~child, bound
                found += 1


@helper
def _open(
    children: np.ndarray,
    nodes: np.ndarray,
    ceilings: np.ndarray,
    hidden: np.ndarray,
    components: int,
    frontier: _Frontier,
    row: int,
    free: int,
    size: int,
) -> int:
    """Put a node's two children in the rows from `free`, and on the heap. Returns the heap's size."""
    node, left, right = frontier.children[row], 0.0, 0.0
    for c in range(components):
        logit = np.float32(0)
        for k in range(nodes.shape[1]):
            logit += nodes[node, k] * hidden[c, k]
        odds = math.exp(-abs(logit))
        likelier = frontier.masses[row, c] / (1 + odds)
        frontier.masses[free, c] = likelier if logit > 0 else likelier * odds
        frontier.masses[free + 1, c] = likelier * odds if logit > 0 else likelier
        left, right = left + frontier.masses[free, c], right + frontier.masses[free + 1, c]
    for side in range(2):
        child = frontier.children[free + side] = children[node, side]
        if ceilings[child] > 0:
            size = push(frontier.heap, size, (right if side else left) * ceilings[child], free + side)
    if size and frontier.children[frontier.heap.entries[0]] >= 0:
        for k in range(0, nodes.shape[1], 16):
            prefetch(nodes, np.int64(frontier.children[frontier.heap.entries[0]]) * nodes.shape[1] + k)
    return size


@helper
def _is_banned(queries: Queries, q: int, word: int) -> bool:
    banned = False
    for at in range(queries.offsets[q], queries.offsets[q + 1]):
        banned |= queries.banned[at] == word
    return banned
