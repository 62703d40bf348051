"""The tree as a probability distribution over words, in log space.

The tree learnt the probabilities of subsampled text. For those of real text, divide each leaf by its keep
probability and renormalise. Let a node's mass be the mean of 1 / keep over the leaves below it, weighted by
their probability from there. Then the corrected distribution is the same tree with log(left mass / right
mass) added to each logit, and the normaliser is the root's mass. Mass is 1 everywhere but on the few
subsampled words' paths.
"""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import SettingsError
from w2v_hs.matrices import product, top
from w2v_hs.trees.tree import Tree
from w2v_hs.words.model import WordModel
lazy from w2v_hs.kernels.simd import LANES
lazy from w2v_hs.words.pruning import MassTree, PrunedSearch, Queries, find_root_masses

_DRAWS_AT_ONCE = 1 << 16
_BLOCK_NUMBERS = 1 << 17
_LEAVES_WORTH_A_LOAD = 4_000_000
_PRUNING_BUDGET = 1 / 2  # of the nodes: past this, one pass over all of them is faster

Ranking = tuple[np.ndarray, np.ndarray]  # words and their log-probabilities, best first
_EXAMPLES = 3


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
            return PrunedSearch.of(self.tree, self.model.node_vectors, factors * allowed)
        return self._searches.setdefault(raw, PrunedSearch.of(self.tree, self.model.node_vectors, factors))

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
        self.masses = np.ones((1, len(hidden))) if raw else predictor.correction.masses(hidden)

    def _logits(self, nodes: np.ndarray | slice, components: np.ndarray) -> np.ndarray:
        """For nodes and components that broadcast against each other."""
        logits = np.vecdot(self.predictor.model.node_vectors[nodes], self.hidden[components]).astype(float)
        if not self.raw:
            logits += self.predictor.correction.shifts(self.masses, self.tree.children[nodes], components)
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
        links, climbing = self.tree.links[~words], np.arange(len(words))
        while len(links):
            totals[climbing] += self.branches(links >> 1)[np.arange(len(links)), links & 1]
            links, climbing = self.tree.links[links[links > 1] >> 1], climbing[links > 1]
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
        above = tree.reduce_up(np.logical_or, keep < 1)
        above[0] = True
        levels = [level[above[level]] for level in tree.levels if above[level].any()]
        nodes = np.concatenate(levels)
        # A place in the table of masses: these nodes, the subsampled words, then one for all the rest.
        self._places = np.full(2 * tree.n_words - 1, len(nodes) + len(thinned), np.int32)
        self._places[np.append(nodes, ~thinned)] = np.arange(len(nodes) + len(thinned))
        self._leaf_masses = np.append(1 / keep[thinned], 1)
        self._children, self._vectors = self._places[tree.children[nodes]], node_vectors[nodes]
        ends = np.cumsum([len(level) for level in levels]).tolist()
        self._levels = list(map(slice, [0, *ends], ends))
        self.block = max(64, _BLOCK_NUMBERS // len(nodes))  # hidden vectors whose `masses` stay in cache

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

    def log_normalisers(self, hidden: np.ndarray) -> np.ndarray:
        """The log of the root's mass alone, compiled, for scoring. Any thread may call it."""
        masses = np.empty((len(self._vectors) + len(self._leaf_masses), LANES), np.float32)
        masses[len(self._vectors) :] = self._leaf_masses[:, None]
        columns, roots = np.zeros((hidden.shape[1], LANES), np.float32), np.empty(len(hidden))
        find_root_masses(MassTree(self._vectors, self._children, masses), hidden, columns, roots)
        return np.log(roots)


class Prediction(NamedTuple):
    word: str
    probability: float
    log_probability: float
    search: str


class Recommendation(NamedTuple):
    word: str
    probability: float


def likeliest(
    distribution: Distribution, k: int | None, search: str, width: int, among: np.ndarray | None
) -> Ranking:
    if search != "exact" and (k is None or among is not None):
        raise SettingsError(f"--all and --candidates are exact, and cannot be used with --search {search}.")
    if among is not None:
        return best(among, distribution.of_words(among), k)
    if search == "beam" and k is not None:
        return beam(distribution, k, width)
    return greedy(distribution) if search == "greedy" else exact(distribution, k)


def best(words: np.ndarray, scores: np.ndarray, k: int | None) -> Ranking:
    """Ties go to the more frequent word."""
    by_word = np.argsort(words, kind="stable")
    order = by_word[top(scores[by_word], k or len(words))] if len(words) else by_word
    return words[order], scores[order]


def exact(distribution: Distribution, k: int | None) -> Ranking:
    """One pass over every leaf takes less time than loading Numba, so only a run of queries is pruned."""
    predictor, n_words = distribution.predictor, distribution.tree.n_words
    predictor.leaves_computed += n_words
    if k is not None and n_words >= 200 * k and predictor.leaves_computed > _LEAVES_WORTH_A_LOAD:
        words = best_first(distribution, k, int(n_words * _PRUNING_BUDGET))
        if words.min() >= 0:
            return best(words, distribution.of_words(words), k)
    return best(np.arange(n_words), distribution.every_word(), k)


def best_first(distribution: Distribution, k: int, budget: int | None = None) -> np.ndarray:
    none_banned = np.zeros(2, np.int64), np.empty(0, np.int32)
    weights = 1 / distribution.n_components / distribution.masses[:1]  # the root's mass normalises
    queries = Queries(distribution.hidden[None], weights, *none_banned)
    return distribution.predictor.pruned_search(distribution.raw).run(queries, k, budget)[0][0]


def beam(distribution: Distribution, k: int, width: int) -> Ranking:
    """Open only the `width` likeliest subtrees at each depth."""
    nodes, reached = np.zeros(1, np.int32), np.zeros((1, distribution.n_components))
    found: Ranking = np.empty(0, np.int32), np.empty(0)
    while len(nodes):
        chosen = np.argsort(-mix(reached), kind="stable")[:width]
        reached = (reached[chosen, None] + distribution.branches(nodes[chosen])).reshape(2 * len(chosen), -1)
        nodes = distribution.tree.children[nodes[chosen]].ravel()
        scores, leaves = mix(reached), nodes < 0
        found = best(np.append(found[0], ~nodes[leaves]), np.append(found[1], scores[leaves]), k)
        alive = ~leaves & (scores >= (found[1][-1] if len(found[1]) == k else -np.inf))
        nodes, reached = nodes[alive], reached[alive]
    return found


def greedy(distribution: Distribution) -> Ranking:
    """The one word reached by always taking the likelier branch."""
    node, reached = 0, np.zeros(distribution.n_components)
    while node >= 0:
        branches = reached + distribution.branches(np.array([node]))[0]
        side = mix(branches).argmax()
        node, reached = distribution.tree.children[node, side], branches[side]
    return np.array([~node]), mix(reached[None])


class Decision(NamedTuple):
    """One decision or, with no node, the closing correction for subsampling."""

    node: int | None
    bit: int | None  # 0 for left, 1 for right
    logit: float | None  # the log-odds of going left
    probability: float  # of the branch taken. For the correction, the factor that it applies
    log_probability: float  # of the path so far
    taken: list[str]  # the most frequent words under the branch taken
    other: list[str]


def explain_word(predictor: Predictor, context: np.ndarray, word: int, raw: bool) -> list[Decision]:
    tree, words = predictor.tree, predictor.model.index.words
    links, plain = tree.path(word), predictor.given(context, raw=True)
    steps, reached = [], np.zeros(plain.n_components)
    for link, branches in zip(links.tolist(), plain.branches(links >> 1), strict=True):
        node, bit = divmod(link, 2)
        sides = mix(reached + branches).tolist()
        examples = [[words[w] for w in tree.first_words(child, _EXAMPLES)] for child in tree.children[node]]
        probability = float(np.exp(sides[bit] - mix(reached)))
        taken, other = examples[bit], examples[1 - bit]
        steps.append(Decision(node, bit, sides[0] - sides[1], probability, sides[bit], taken, other))
        reached = reached + branches[bit]
    if not raw:
        corrected = float(predictor.given(context, raw=False).of_words(np.array([word]))[0])
        factor = float(np.exp(corrected - steps[-1].log_probability))
        steps.append(Decision(None, None, None, factor, corrected, [], []))
    return steps
