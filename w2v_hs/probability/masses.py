"""The normaliser of the correction for subsampling, for millions of hidden vectors: one in each lane.

correction.py derives it. BLAS would start threads of its own under each of the scorer's.
"""

from typing import Any, NamedTuple

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.simd import LANES, Emitter, Pointer, Variable, emitted
from w2v_hs.kernels.vector_maths import absolute, exp_of_minus

_GROUP = 8  # nodes scored at once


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
    with emit.loop(0, count, _GROUP) as done:
        nodes = [(count - done > j).choose(count - done - (j + 1), 0) for j in range(_GROUP)]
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
