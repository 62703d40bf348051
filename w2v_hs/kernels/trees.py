"""Building code trees and listing their paths.

A tree of n words is an int32 array `children` of shape (n - 1, 2). Node 0 is the root. A child is
either a later node, or ~word for a leaf.
"""

import numpy as np

from w2v_hs.kernels.jit import kernel


@kernel
def join_lightest(counts: np.ndarray, children: np.ndarray, weights: np.ndarray) -> None:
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


@kernel
def write_paths(
    children: np.ndarray, node_rows: np.ndarray, offsets: np.ndarray, steps: np.ndarray, trail: np.ndarray
) -> None:
    """Fill each word's steps, root first, in one walk of the tree.

    `trail` is int32 (2, the longest path) scratch, for the links and the steps from the root to here.
    A link is 2 * node, plus 1 for its right branch.
    """
    links, path = trail[0], trail[1]
    depth = links[0] = 0
    while depth >= 0:
        node, side = links[depth] >> 1, links[depth] & 1
        child, path[depth] = children[node, side], 2 * node_rows[node] + side
        if child >= 0:
            depth += 1
            links[depth] = 2 * child
            continue
        start = offsets[~child]
        for level in range(depth + 1):
            steps[np.uint64(start + level)] = path[level]
        while depth >= 0 and links[depth] & 1:
            depth -= 1
        if depth >= 0:
            links[depth] += 1
