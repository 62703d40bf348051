"""Adding words to a trained model without disturbing what it knows.

New words hang beside a similar old word: a new node takes that word's place, with the old word on its
left and the new ones on its right. Old nodes keep their numbers, their vectors and the words under them.
"""

from collections import defaultdict

import numpy as np

from w2v_hs.engine.huffman import huffman_tree
from w2v_hs.engine.worker import make_sampler
from w2v_hs.kernels.windows import Sampler, Windows, combine_contexts, frame_windows
from w2v_hs.model.trained import TrainedModel
from w2v_hs.model.tree import Tree
from w2v_hs.model.vectors import Vectors, WordIndex, unit
from w2v_hs.query.nearest import nearest
from w2v_hs.training.peers import Peers
from w2v_hs.training.reading import Text

_CANDIDATES = 16
_BLOCK_NUMBERS = 1 << 24
_MAX_COMPARISONS = 1e10  # past this, new words are compared with an even sample of the old


def similar_old_words(model: TrainedModel, counts: np.ndarray, text: Text, peers: Peers) -> np.ndarray:
    """For each new word, the old ones most like its contexts, best first. Old words lead `counts`."""
    old = np.flatnonzero(model.learnt)
    centre = np.average(model.word_vectors[old], axis=0, weights=(model.vocabulary.counts * model.keep)[old])
    directions = np.zeros((len(counts), model.settings.dim), np.float32)
    directions[old] = unit(model.word_vectors[old] - centre.astype(np.float32))
    sums = _sum_contexts(
        directions, make_sampler(model.settings, counts, text.word_numbers), text, len(model.learnt)
    )
    sums = sum(peers.each(sums), np.zeros_like(sums))
    unplaced = ~sums.any(axis=1)  # seen only among other new words: spread these out
    sums[unplaced] = np.random.default_rng(model.settings.seed).normal(size=sums[unplaced].shape)
    old = old[:: int(len(old) * len(sums) / _MAX_COMPARISONS) + 1]
    found = nearest(Vectors(WordIndex([]), directions), unit(sums), min(_CANDIDATES, len(old)), among=old)
    return np.array([rows for rows, _ in found])


def _sum_contexts(vectors: np.ndarray, sampler: Sampler, text: Text, first_new: int) -> np.ndarray:
    sums = np.zeros_like(vectors[first_new:])
    for block in text.spool:
        for ids in np.array_split(block, len(block) * vectors.shape[1] // _BLOCK_NUMBERS + 1):
            windows = Windows(*np.empty((len(Windows._fields), len(ids)), np.int32))
            *_, count = frame_windows(ids, 0, 0, len(ids), sampler, (0, 0), windows)
            centres = np.flatnonzero(windows.words[:count] >= first_new)
            contexts = np.empty((len(centres), vectors.shape[1]), np.float32)
            combine_contexts(windows, centres, vectors, False, contexts)
            np.add.at(sums, windows.words[centres] - first_new, contexts)
    return sums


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
