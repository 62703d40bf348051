"""The optimal code tree for a set of counts."""

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.trees.tree import Tree


def huffman_tree(counts: np.ndarray) -> Tree:
    """The lighter child goes left, and a word goes before a node of equal weight."""
    order = np.argsort(-counts, kind="stable")
    children = np.empty((len(counts) - 1, 2), np.int32)
    _join_lightest(counts[order], children, np.empty(len(children), np.int64))
    return Tree(children).renumbered(order)


@kernel
def _join_lightest(counts: np.ndarray, children: np.ndarray, weights: np.ndarray) -> None:
    """Huffman's algorithm for counts in falling order. Fills `children` and the nodes' `weights`.

    Nodes are made in order of weight, so the lightest item is the last unused word or the oldest
    unused node. The lighter child goes left, and a word goes before a node of equal weight.
    """
    word, oldest = len(counts) - 1, len(children) - 1
    for node in range(len(children) - 1, -1, -1):
        weights[node] = 0
        for side in range(2):
            if word >= 0 and (oldest == node or counts[word] <= weights[oldest]):
                children[node, side] = ~word
                weights[node] += counts[word]
                word -= 1
            else:
                children[node, side] = oldest
                weights[node] += weights[oldest]
                oldest -= 1
