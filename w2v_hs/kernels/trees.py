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
    node_links: np.ndarray,
    word_links: np.ndarray,
    node_rows: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Fill each word's steps, root first. A link is 2 * parent, plus 1 for a right child."""
    for word in range(len(word_links)):
        link = word_links[word]
        for at in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
            steps[at] = 2 * node_rows[link >> 1] + (link & 1)
            link = node_links[link >> 1]
