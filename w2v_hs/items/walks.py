"""Random walks on a graph: uniform, weighted, or biased as node2vec's are (Grover and Leskovec 2016).

A biased step is drawn by rejection, so no table for each pair of edges is needed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.items.edge_lists import Edges
from w2v_hs.kernels.helpers import bit_field, random_bits
from w2v_hs.kernels.jit import helper, kernel
from w2v_hs.kernels.layouts import LINE_END
from w2v_hs.machine import map_ahead

_STEPS_AT_ONCE = 1 << 17
_TRIES = 8  # of a biased step by rejection, beyond one for each edge


class Graph(NamedTuple):
    """Nodes are token ids. Node n's edges are those from starts[n] to starts[n + 1], sorted by their ends."""

    starts: np.ndarray  # int64
    ends: np.ndarray  # int32
    weights: np.ndarray  # float64: the running total of the edges' weights, from 0. Empty if there are none


def make_graph(edges: Edges, directed: bool) -> Graph:
    """Repeated edges add up their weights, or else count once."""
    tails, heads, weights = edges.sources.astype(np.int64), edges.targets.astype(np.int64), edges.weights
    back = (tails != heads) & (not directed)
    keys = np.concatenate([tails << 32 | heads, (heads << 32 | tails)[back]])
    if weights is None:
        keys.sort()
        keys, totals = keys[np.diff(keys, prepend=-1) != 0], np.empty(0)
    else:
        if not weights.any():
            raise DataError("Every edge has a weight of 0, so there is nowhere to walk.")
        if len(lost := np.setdiff1d([tails, heads], [tails[weights > 0], heads[weights > 0]])):
            log.warning("%s node(s) have only edges of weight 0, and are in no walk.", f"{len(lost):,}")
        keys, same = np.unique(keys, return_inverse=True)
        sums = np.bincount(same, np.concatenate([weights, weights[back]]))
        keys, sums = keys[sums > 0], sums[sums > 0]
        # Each node's weights sum to 1, so that the running total loses no small ones.
        totals = np.append(0, np.cumsum(sums / np.bincount(keys >> 32, sums)[keys >> 32]))
    return Graph(np.searchsorted(keys >> 32, np.arange(len(edges.names) + 1)), keys.astype(np.int32), totals)


class Walks(NamedTuple):
    per_node: int
    length: int
    p: float  # a step back to the last node weighs 1 / p
    q: float  # a step to a node that is no neighbour of the last one weighs 1 / q


def walk(graph: Graph, walks: Walks, seed: int, threads: int) -> Iterator[np.ndarray]:
    """Lines of token ids. In each round every node with an edge starts a walk, in random order."""
    nodes, generator = np.flatnonzero(np.diff(graph.starts)).astype(np.int32), np.random.default_rng(seed)
    size = max(1, _STEPS_AT_ONCE // walks.length)

    def batches() -> Iterator[tuple[np.ndarray, int]]:
        for _ in range(walks.per_node):
            order = generator.permutation(nodes)
            for at in range(0, len(order), size):
                yield order[at : at + size], int(generator.integers(2**63))

    def take(batch: tuple[np.ndarray, int]) -> np.ndarray:
        ids = np.empty(len(batch[0]) * (walks.length + 1), np.int32)
        return ids[: _walk(graph, walks, *batch, ids)]

    return map_ahead(take, batches(), threads)


@kernel
def _walk(graph: Graph, walks: Walks, firsts: np.ndarray, seed: int, ids: np.ndarray) -> int:
    """A walk ends early at a node with no edge out. Returns how many ids were written."""
    end, draws, biased = 0, 0, walks.p != 1 or walks.q != 1
    for node in firsts:
        last = -1
        for step in range(walks.length):
            ids[np.uint64(end)] = node
            end += 1
            if step + 1 == walks.length or graph.starts[node] == graph.starts[node + 1]:
                break
            if biased and step:
                following, draws = _biased_step(graph, walks, last, node, seed, draws)
            else:
                following, draws = _step(graph, node, _uniform(seed, draws)), draws + 1
            last, node = node, following
        ids[np.uint64(end)] = LINE_END
        end += 1
    return end


@helper
def _uniform(seed: int, position: int) -> float:
    return bit_field(random_bits(seed, position), 11, 53) * 2.0**-53


@helper
def _step(graph: Graph, node: int, chance: float) -> int:
    first, stop = graph.starts[node], graph.starts[node + 1]
    if not len(graph.weights):
        return graph.ends[first + int(chance * (stop - first))]
    return graph.ends[_last_up_to(graph.weights, first, stop, graph.weights[first] + chance)]


@helper
def _biased_step(graph: Graph, walks: Walks, last: int, node: int, seed: int, draws: int) -> tuple[int, int]:
    """Propose plain steps, and accept each by its bias. Any excess of the way back is drawn apart."""
    ceiling, back = max(1.0, 1 / walks.q), _edge(graph, node, last)
    extra = 0.0
    if back >= 0:
        degree = graph.starts[node + 1] - graph.starts[node]
        share = graph.weights[back + 1] - graph.weights[back] if len(graph.weights) else 1 / degree
        extra = share * max(0.0, 1 / walks.p - ceiling)
    for _ in range(_TRIES + graph.starts[node + 1] - graph.starts[node]):
        height = _uniform(seed, draws) * (ceiling + extra)
        proposed = _step(graph, node, _uniform(seed, draws + 1))
        draws += 2
        if height >= ceiling:
            return last, draws
        is_sure = proposed != last and height < min(1.0, 1 / walks.q)  # which spares a search
        if is_sure or height < _bias(graph, walks, last, proposed):
            return proposed, draws
    # Nearly every edge is unlikely, so weigh them all. Each replaces the choice by its share so far.
    total = 0.0
    for edge in range(graph.starts[node], graph.starts[node + 1]):
        weight = graph.weights[edge + 1] - graph.weights[edge] if len(graph.weights) else 1.0
        weight *= _bias(graph, walks, last, graph.ends[edge])
        total, draws = total + weight, draws + 1
        if _uniform(seed, draws) * total <= weight:
            proposed = graph.ends[edge]
    return proposed, draws + 1


@helper
def _bias(graph: Graph, walks: Walks, last: int, node: int) -> float:
    if node == last:
        return 1 / walks.p
    return 1.0 if _edge(graph, last, node) >= 0 else 1 / walks.q


@helper
def _edge(graph: Graph, tail: int, head: int) -> int:
    """The edge's number, or -1. The tail has at least one edge."""
    edge = _last_up_to(graph.ends, graph.starts[tail], graph.starts[tail + 1], head)
    return edge if graph.ends[edge] == head else -1


@helper
def _last_up_to(values: np.ndarray, first: int, stop: int, limit: float) -> int:
    """The last place in a sorted range whose value is at most the limit, or else the first."""
    size = stop - first
    while size > 1:
        half = size >> 1
        first += half * (values[np.uint64(first + half)] <= limit)
        size -= half
    return first
