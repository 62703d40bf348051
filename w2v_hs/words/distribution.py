"""The tree as a probability distribution over words, in log space.

The tree learnt the probabilities of subsampled text. For those of real text, divide each leaf by its keep
probability and renormalise. Let a node's mass be the mean of 1 / keep over the leaves below it, weighted by
their probability from there. Then the corrected distribution is the same tree with log(left mass / right
mass) added to each logit, and the normaliser is the root's mass. Mass is 1 everywhere but on the few
subsampled words' paths.
"""

from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from w2v_hs.matrices import product
from w2v_hs.trees.tree import Tree
from w2v_hs.words.model import WordModel
lazy from w2v_hs.kernels.simd import LANES
lazy from w2v_hs.words.pruning import MassTree, PrunedSearch, find_root_masses

_DRAWS_AT_ONCE = 1 << 16
_BLOCK_NUMBERS = 1 << 17


class Predictor:
    """A model that has a tree, ready to be asked for distributions."""

    def __init__(self, model: WordModel, tree: Tree) -> None:
        self.model, self.tree = model, tree
        self.leaves_computed = 0
        self._searches: dict[bool, PrunedSearch] = {}

    @cached_property
    def correction(self) -> Correction:
        return Correction(self.tree, self.model.node_vectors, self.model.keep)

    def pruned_search(self, raw: bool, allowed: np.ndarray | None = None) -> PrunedSearch:
        """A search among the `allowed` words, which are a mask."""
        if allowed is None and raw in self._searches:
            return self._searches[raw]
        factors = np.ones(self.tree.n_words) if raw else 1 / self.model.keep
        if allowed is not None:
            return PrunedSearch(self.tree, self.model.node_vectors, factors * allowed)
        return self._searches.setdefault(raw, PrunedSearch(self.tree, self.model.node_vectors, factors))

    def given(self, context: np.ndarray, raw: bool) -> Distribution:
        """CBOW pools the context's vectors. Skip-gram averages the distribution that each gives."""
        settings = self.model.settings
        if settings.arch == "cbow":
            context = context.sum(axis=0, keepdims=True) / (len(context) if settings.context == "mean" else 1)
        return Distribution(self, context, raw)


class Distribution:
    """The mean of the distributions of one or more hidden vectors, called its components."""

    def __init__(self, predictor: Predictor, hidden: np.ndarray, raw: bool) -> None:
        self.tree, self.n_components = predictor.tree, len(hidden)
        self.predictor, self.hidden, self.raw = predictor, hidden, raw
        self._nodes = predictor.model.node_vectors
        self._correction = None if raw else predictor.correction
        self._masses = np.empty(0) if raw else predictor.correction.masses(hidden)

    @property
    def weights(self) -> np.ndarray:
        """What each component's path products are multiplied by, once they are divided by `keep`."""
        return np.ones(self.n_components) / self.n_components / (1 if self.raw else self._masses[0])

    def _logits(self, nodes: np.ndarray | slice, components: np.ndarray) -> np.ndarray:
        """For nodes and components that broadcast against each other."""
        logits = np.vecdot(self._nodes[nodes], self.hidden[components]).astype(np.float64)
        if self._correction is not None:
            logits += self._correction.shifts(self._masses, self.tree.children[nodes], components)
        return logits

    def branches(self, nodes: np.ndarray) -> np.ndarray:
        """The log-probability of each branch, shaped (node, side, component)."""
        return log_branches(self._logits(nodes[:, None], np.arange(self.n_components)))

    def every_word(self) -> np.ndarray:
        logits = (self._logits(slice(None), np.array(n)) for n in range(self.n_components))
        components = (self.tree.sum_down(log_branches(own)) for own in logits)
        return reduce(np.logaddexp, components) - np.log(self.n_components)

    def of_words(self, words: np.ndarray) -> np.ndarray:
        """Their log-probabilities, from their paths alone if that is less work."""
        if 32 * len(words) * self.n_components > self.tree.n_words:
            return self.every_word()[words]
        totals = np.zeros((len(words), self.n_components))
        links, climbing = self.tree.word_links[words], np.arange(len(words))
        while len(links):
            totals[climbing] += self.branches(links >> 1)[np.arange(len(links)), links & 1]
            links, climbing = self.tree.node_links[links[links > 1] >> 1], climbing[links > 1]
        return mix(totals)

    def sample(self, n: int, generator: np.random.Generator) -> Iterator[int]:
        for start in range(0, n, _DRAWS_AT_ONCE):
            components = generator.integers(self.n_components, size=min(_DRAWS_AT_ONCE, n - start))
            yield from self.draw(components, generator).tolist()

    def draw(self, components: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """One word from each of these components, by walking down from the root."""
        at = np.zeros(len(components), np.int64)
        walking = np.arange(len(components))
        while len(walking):
            keys, same = np.unique(at[walking] * self.n_components + components[walking], return_inverse=True)
            logits = self._logits(*np.divmod(keys, self.n_components))[same]
            # Logistic noise exceeds z with probability 1 - sigmoid(z).
            goes_right = generator.logistic(size=len(walking)) > logits
            at[walking] = self.tree.children[at[walking], goes_right.astype(int)]
            walking = walking[at[walking] >= 0]
        return ~at


def log_branches(logits: np.ndarray) -> np.ndarray:
    """log sigmoid(z) and log sigmoid(-z), along a new second axis. Finite for any finite z."""
    shared = np.log1p(np.exp(-np.abs(logits)))
    return np.stack([np.minimum(logits, 0) - shared, np.minimum(-logits, 0) - shared], axis=1)


def mix(log_probabilities: np.ndarray) -> np.ndarray:
    """The log of the mean probability along the last axis."""
    return np.logaddexp.reduce(log_probabilities, axis=-1) - np.log(log_probabilities.shape[-1])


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
        self._levels = list(map(slice, [0, *ends], ends))

    def masses(self, hidden: np.ndarray) -> np.ndarray:
        """A column for each hidden vector, and a row for each place."""
        are_few = len(hidden) < 64
        logits = np.vecdot(self._vectors[:, None], hidden) if are_few else product(self._vectors, hidden.T)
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
        masses = np.empty((len(self._vectors) + len(self._leaf_masses), LANES), np.float32)
        masses[len(self._vectors) :] = self._leaf_masses[:, None]
        columns, roots = np.zeros((hidden.shape[1], LANES), np.float32), np.empty(len(hidden))
        find_root_masses(MassTree(self._vectors, self._children, masses), hidden, columns, roots)
        return np.log(roots)
