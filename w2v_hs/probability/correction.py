"""From the probabilities of subsampled text, which the tree learnt, to those of real text.

Divide each leaf by its keep probability and renormalise. Let a node's mass be the mean of 1 / keep over
the leaves below it, weighted by their probability from there. Then the corrected distribution is the
same tree with log(left mass / right mass) added to each logit, and the normaliser is the root's mass.
Mass is 1 everywhere but on the few subsampled words' paths.
"""

import numpy as np

from w2v_hs.matrices import product
from w2v_hs.trees.tree import Tree

_BLOCK_NUMBERS = 1 << 17


class Correction:
    """The subsampled words' paths, as a small tree of their own."""

    def __init__(self, tree: Tree, node_vectors: np.ndarray, keep: np.ndarray) -> None:
        self.log_keep = np.log(keep)
        thinned = np.flatnonzero(keep < 1)
        above = np.zeros(len(tree.children), bool)
        nodes = np.append(tree.word_links[thinned] >> 1, 0)
        while len(nodes):
            above[nodes] = True
            nodes = tree.node_links[nodes[nodes > 0]] >> 1
            nodes = nodes[~above[nodes]]
        levels = [level[above[level]] for level in tree.levels if above[level].any()]
        nodes = np.concatenate(levels)
        # A place in the table of masses: these nodes, the subsampled words, then one for all the rest.
        self._places = np.full(2 * tree.n_words - 1, len(nodes) + len(thinned), np.int32)
        self._places[np.append(nodes, ~thinned)] = np.arange(len(nodes) + len(thinned))
        self._leaf_masses = np.append(1 / keep[thinned], 1)
        self._children, self._vectors = self._places[tree.children[nodes]], node_vectors[nodes]
        ends = np.cumsum([len(level) for level in levels]).tolist()
        self._levels = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def masses(self, hidden: np.ndarray) -> np.ndarray:
        """A column for each hidden vector, and a row for each place."""
        logits = (
            np.vecdot(self._vectors[:, None], hidden)
            if len(hidden) < 64
            else product(self._vectors, hidden.T)
        )
        goes_left = 0.5 + 0.5 * np.tanh(0.5 * logits.astype(np.float64))  # the sigmoid
        masses = np.empty((len(logits) + len(self._leaf_masses), len(hidden)))
        masses[len(logits) :] = self._leaf_masses[:, None]
        for level in reversed(self._levels):
            left, right = masses[self._children[level, 0]], masses[self._children[level, 1]]
            masses[level] = right + goes_left[level] * (left - right)
        return masses

    def shifts(self, masses: np.ndarray, children: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What to add to the logits of nodes with these (..., 2) children."""
        places = self._places[children]
        return np.log(masses[places[..., 0], columns] / masses[places[..., 1], columns])

    @property
    def block(self) -> int:
        """How many hidden vectors `masses` should be given at once, to stay in cache."""
        return max(64, _BLOCK_NUMBERS // len(self._vectors))

    def log_normalisers(self, hidden: np.ndarray) -> np.ndarray:
        """The log of the root's mass alone, compiled, for scoring. Any thread may call it."""
        from w2v_hs.kernels.simd import LANES
        from w2v_hs.probability.masses import MassTree, find_root_masses

        masses = np.empty((len(self._vectors) + len(self._leaf_masses), LANES), np.float32)
        masses[len(self._vectors) :] = self._leaf_masses[:, None]
        columns, roots = np.zeros((hidden.shape[1], LANES), np.float32), np.empty(len(hidden))
        find_root_masses(MassTree(self._vectors, self._children, masses), hidden, columns, roots)
        return np.log(roots)
