"""Adding words to a trained tree without disturbing what it knows.

New words hang beside a similar old word: a new node takes that word's place, with the old word on its
left and the new ones on its right. Old nodes keep their numbers, their vectors and the words under them.
"""

from collections import defaultdict

import numpy as np

from w2v_hs.trees.huffman import huffman_tree
from w2v_hs.trees.tree import Tree


def graft(tree: Tree, counts: np.ndarray, candidates: np.ndarray) -> Tree:
    """Hang each new word beside whichever of its candidates lengthens the paths least."""
    children, added = tree.children.copy(), []
    n_nodes = len(children)
    for host, guests in _choose_hosts(tree, counts, candidates).items():
        children.flat[tree.word_links[host]] = n_nodes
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
