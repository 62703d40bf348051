"""Finding the likeliest words without visiting every leaf. No leaf is likelier than its subtree."""

from typing import NamedTuple

import numpy as np

from w2v_hs.errors import SettingsError
from w2v_hs.probability.distribution import Distribution, mix

_PRUNING_PAYS_FROM = 20_000  # words; see "The tree" in docs/performance.md
_PRUNING_BUDGET = 1 / 8  # of the nodes: past this, one pass over all of them is faster
_FIRST_BATCH = 64

Ranking = tuple[np.ndarray, np.ndarray]  # words and their log-probabilities, best first


class Prediction(NamedTuple):
    word: str
    probability: float
    log_probability: float
    search: str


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
    if k is not None and k < len(words):
        contending = scores >= np.partition(scores, -k)[-k]
        words, scores = words[contending], scores[contending]
    order = np.lexsort((words, -scores))[:k]
    return words[order], scores[order]


def exact(distribution: Distribution, k: int | None) -> Ranking:
    n_words = distribution.tree.n_words
    worth_pruning = k is not None and n_words >= max(_PRUNING_PAYS_FROM, 200 * k)
    pruned = best_first(distribution, k, n_words * _PRUNING_BUDGET) if k and worth_pruning else None
    return pruned or best(np.arange(n_words), distribution.every_word(), k)


def best_first(distribution: Distribution, k: int, budget: float = np.inf) -> Ranking | None:
    """Open the likeliest subtrees, a batch at a time, until none can beat the k-th word found.

    Returns None after opening `budget` nodes.
    """
    search, opened = _Search(distribution, k), 0
    while len(search.nodes):
        if opened > budget:
            return None
        opened += search.open(max(_FIRST_BATCH, opened // 4), keep_rest=True)
    return search.found


def beam(distribution: Distribution, k: int, width: int) -> Ranking:
    """Open only the `width` likeliest subtrees at each depth."""
    search = _Search(distribution, k)
    while len(search.nodes):
        search.open(width, keep_rest=False)
    return search.found


def greedy(distribution: Distribution) -> Ranking:
    """The one word reached by always taking the likelier branch."""
    node, reached = 0, np.zeros(distribution.n_components)
    while node >= 0:
        branches = reached + distribution.branches(np.array([node]))[0]
        side = mix(branches).argmax()
        node, reached = distribution.tree.children[node, side], branches[side]
    return np.array([~node]), mix(reached[None])


class _Search:
    """Unopened subtrees, with the log-probability of reaching each, and the best words so far."""

    def __init__(self, distribution: Distribution, k: int) -> None:
        self._distribution, self._k = distribution, k
        self.nodes = np.zeros(1, np.int32)
        self._reached = np.zeros((1, distribution.n_components))
        self.found: Ranking = np.empty(0, np.int32), np.empty(0)

    def open(self, count: int, keep_rest: bool) -> int:
        order = np.argsort(-mix(self._reached), kind="stable")
        chosen, rest = order[:count], order[count : None if keep_rest else 0]
        nodes = self._distribution.tree.children[self.nodes[chosen]].ravel()
        reached = self._reached[chosen, None] + self._distribution.branches(self.nodes[chosen])
        nodes = np.append(nodes, self.nodes[rest])
        reached = np.concatenate([reached.reshape(2 * len(chosen), -1), self._reached[rest]])
        scores, leaves = mix(reached), nodes < 0
        words, word_scores = self.found
        self.found = best(np.append(words, ~nodes[leaves]), np.append(word_scores, scores[leaves]), self._k)
        bar = self.found[1][-1] if len(self.found[1]) == self._k else -np.inf
        alive = ~leaves & (scores >= bar)
        self.nodes, self._reached = nodes[alive], reached[alive]
        return len(chosen)
