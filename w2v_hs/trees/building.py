"""Building the optimal code tree for a set of counts, and adding words to a trained one.

New words hang beside a similar old word: a new node takes that word's place, with the old word on its
left and the new ones on its right. Old nodes keep their numbers, their vectors and the words under them.
"""

from collections import defaultdict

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
    unused node.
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


def graft(tree: Tree, counts: np.ndarray, candidates: np.ndarray) -> Tree:
    """Hang each new word beside whichever of its candidates lengthens the paths least."""
    children, added = tree.children.copy(), []
    n_nodes = len(children)
    for host, guests in _choose_hosts(tree, counts, candidates).items():
        children.flat[tree.links[~host]] = n_nodes
        if len(guests) == 1:
            added.append(np.array([[~host, ~guests[0]]], np.int32))
        else:  # a Huffman tree, not a chain
            subtree = huffman_tree(counts[guests]).renumbered(np.array(guests)).children
            subtree[subtree >= 0] += n_nodes + 1
            added += [np.array([[~host, n_nodes + 1]], np.int32), subtree]
        n_nodes += len(guests)
    return Tree(np.concatenate([children, *added]))


def _choose_hosts(tree: Tree, counts: np.ndarray, candidates: np.ndarray) -> dict[int, list[int]]:
    """Greedily, for new words in falling order of count, by the growth in count-weighted path length."""
    guests: dict[int, list[int]] = defaultdict(list)
    lodged = np.zeros(tree.n_words)  # the total count of each host's guests
    for word, hosts in enumerate(candidates, tree.n_words):
        count, others = float(counts[word]), lodged[hosts]
        # The first guest pushes the host down. Later ones share a subtree, at the cost of its entropy.
        sharing = others * np.log2(1 + count / np.maximum(others, 1)) + count * np.log2(1 + others / count)
        cost = count * (tree.lengths[hosts] + 1) + np.where(others, sharing, counts[hosts])
        host = int(hosts[cost.argmin()])
        guests[host].append(word)
        lodged[host] += count
    return guests
