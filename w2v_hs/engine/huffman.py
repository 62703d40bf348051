"""The optimal code tree for a set of counts."""

import numpy as np

from w2v_hs.kernels.trees import join_lightest
from w2v_hs.model.tree import Tree


def huffman_tree(counts: np.ndarray) -> Tree:
    """The lighter child goes left, and a word goes before a node of equal weight."""
    order = np.argsort(-counts, kind="stable")
    children = np.empty((len(counts) - 1, 2), np.int32)
    join_lightest(counts[order], children, np.empty(len(children), np.int64))
    return Tree(children).renumbered(order)
