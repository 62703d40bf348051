"""Finding the likeliest words without visiting every leaf, and showing the path to one of them."""

from typing import NamedTuple

import numpy as np

from w2v_hs.errors import SettingsError
from w2v_hs.matrices import top
from w2v_hs.words.distribution import Distribution, Predictor, mix
lazy from w2v_hs.words.pruning import Queries

_LEAVES_WORTH_A_LOAD = 4_000_000
_PRUNING_BUDGET = 1 / 2  # of the nodes: past this, one pass over all of them is faster

Ranking = tuple[np.ndarray, np.ndarray]  # words and their log-probabilities, best first
_EXAMPLES = 3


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
    queries = Queries(distribution.hidden[None], distribution.weights[None], *none_banned)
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
    bit: int | None
    """0 for left, 1 for right."""
    logit: float | None
    """The log-odds of going left."""
    probability: float
    """Of the branch taken. For the correction, the factor that it applies."""
    log_probability: float
    """Of the path so far."""
    taken: list[str]
    """The most frequent words under the branch taken."""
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
