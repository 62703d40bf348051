"""The tree's probabilities in compiled code, for many queries: the exact search, and the normaliser.

The search opens the likeliest subtree until k leaves come out. No leaf is likelier than its subtree, so they
come out best first. The normaliser takes a hidden vector in each lane, since BLAS would start threads of its
own under each of the scorer's.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from w2v_hs.kernels.helpers import Heap, pop, push
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.simd import LANES, Emitter, Pointer, Variable, absolute, emitted, exp_of_minus, prefetch
from w2v_hs.matrices import frozen
from w2v_hs.trees.tree import Tree

_NODES_AT_ONCE = 8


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


class PrunedSearch(NamedTuple):
    """A word scores its probability times its factor. A factor of 0 rules it out, at no cost to a query."""

    children: np.ndarray
    nodes: np.ndarray
    ceilings: np.ndarray  # for each child, the largest factor of a word under it

    @classmethod
    def of(cls, tree: Tree, node_vectors: np.ndarray, factors: np.ndarray) -> Self:
        return cls(frozen(tree.children), frozen(node_vectors), tree.reduce_up(np.maximum, factors))

    def run(self, queries: Queries, k: int, budget: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each query's best words and their scores. Any thread may call this.

        Rows end in -1 if there are too few words, or if `budget` nodes were opened without finding them.
        """
        n_nodes = len(self.nodes)
        size, components = 2 * min(budget or n_nodes, n_nodes) + 1, queries.weights.shape[1]
        frontier = _Frontier(Heap.of_size(size), np.empty(size, np.int32), np.empty((size, components)))
        words, scores = np.full((len(queries.hidden), k), -1, np.int32), np.zeros((len(queries.hidden), k))
        _search(self, queries._replace(hidden=frozen(queries.hidden)), frontier, words, scores)
        return words, scores


@kernel
def _search(
    tree: PrunedSearch, queries: Queries, frontier: _Frontier, words: np.ndarray, scores: np.ndarray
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
                size = _open(tree, queries.hidden[q][:components], frontier, row, rows, size)
                rows += 2
            elif ~child not in queries.banned[queries.offsets[q] : queries.offsets[q + 1]]:
                words[q, found], scores[q, found] = ~child, bound
                found += 1


@helper
def _open(tree: PrunedSearch, hidden: np.ndarray, frontier: _Frontier, row: int, free: int, size: int) -> int:
    """Put a node's two children in the rows from `free`, and on the heap. Returns the heap's size."""
    children, nodes, ceilings = tree
    node, left, right = frontier.children[row], 0.0, 0.0
    for c in range(len(hidden)):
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


class MassTree(NamedTuple):
    vectors: np.ndarray  # float32 (nodes, dim)
    children: np.ndarray  # int32 (nodes, 2): later rows of `masses`
    masses: np.ndarray  # float32 (places, LANES): scratch for each node, then the leaves' masses


@kernel
def find_root_masses(tree: MassTree, hidden: np.ndarray, columns: np.ndarray, roots: np.ndarray) -> None:
    """Set roots[n] for hidden[n]. `columns` is finite float32 (dim, LANES) scratch."""
    for first in range(0, len(hidden), LANES):
        lanes = min(LANES, len(hidden) - first)
        for lane in range(lanes):
            row = hidden[first + lane]
            for k in range(len(row)):
                columns[k, lane] = row[k]
        _fill_masses(tree, columns)
        for lane in range(lanes):
            roots[first + lane] = tree.masses[0, lane]


@emitted("void")
def _fill_masses(emit: Emitter, tree: Any, columns: Pointer) -> None:
    """From the last node to the root, which a short last group repeats."""
    count, dim = tree.children.length, columns.length
    with emit.loop(0, count, _NODES_AT_ONCE) as done:
        nodes = [(count - done > j).choose(count - done - (j + 1), 0) for j in range(_NODES_AT_ONCE)]
        logits = [Variable(emit.floats(0.0)) for _ in nodes]
        with emit.loop(0, dim) as k:
            hidden = columns.vector(k * LANES)
            for node, logit in zip(nodes, logits, strict=True):
                logit.value += hidden * tree.vectors[node * dim + k]
        for node, logit in zip(nodes, logits, strict=True):
            odds = exp_of_minus(absolute(logit.value))
            goes_left = (logit.value < 0.0).choose(odds, 1.0) / (odds + 1.0)
            left, right = (tree.masses.vector(tree.children[2 * node + side] * LANES) for side in (0, 1))
            tree.masses[node * LANES] = right + goes_left * (left - right)
