"""A graph, laid out for walking."""

import logging
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.recommendation.edge_lists import Edges

_log = logging.getLogger(__name__)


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
            _log.warning("%s node(s) have only edges of weight 0, and are in no walk.", f"{len(lost):,}")
        keys, same = np.unique(keys, return_inverse=True)
        sums = np.bincount(same, np.concatenate([weights, weights[back]]))
        keys, sums = keys[sums > 0], sums[sums > 0]
        # Each node's weights sum to 1, so that the running total loses no small ones.
        totals = np.append(0, np.cumsum(sums / np.bincount(keys >> 32, sums)[keys >> 32]))
    return Graph(np.searchsorted(keys >> 32, np.arange(len(edges.names) + 1)), keys.astype(np.int32), totals)
