"""A word's path, decision by decision."""

from typing import NamedTuple

import numpy as np

from w2v_hs.probability.distribution import Predictor, mix

_EXAMPLES = 3


class Step(NamedTuple):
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


def explain(predictor: Predictor, context: np.ndarray, word: int, raw: bool) -> list[Step]:
    tree, words = predictor.tree, predictor.model.vocabulary.words
    links, plain = tree.path(word), predictor.given(context, raw=True)
    steps, reached = [], np.zeros(plain.n_components)
    for link, branches in zip(links.tolist(), plain.branches(links >> 1), strict=True):
        node, bit = divmod(link, 2)
        sides = mix(reached + branches).tolist()
        examples = [[words[w] for w in tree.first_words(child, _EXAMPLES)] for child in tree.children[node]]
        probability = float(np.exp(sides[bit] - mix(reached)))
        steps.append(
            Step(node, bit, sides[0] - sides[1], probability, sides[bit], examples[bit], examples[1 - bit])
        )
        reached = reached + branches[bit]
    if not raw:
        corrected = float(predictor.given(context, raw=False).of_words(np.array([word]))[0])
        steps.append(
            Step(None, None, None, float(np.exp(corrected - steps[-1].log_probability)), corrected, [], [])
        )
    return steps
