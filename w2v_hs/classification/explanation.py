"""Why a text gets a label: the choices on the label's path, and the words behind each."""

from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.batch import Bags
from w2v_hs.model.trained import TrainedModel
from w2v_hs.trees.label_tree import probabilities

_SHOWN_LABELS, _SHOWN_WORDS = 3, 5


class Choice(NamedTuple):
    level: int
    labels: list[str]
    """The most frequent ones under the child that is taken."""
    probability: float
    """Of that child, once its node is reached."""
    log_probability: float
    """The running sum."""
    words_for: list[str]
    words_against: list[str]


def explain_label(model: TrainedModel, bags: Bags, label: int) -> list[Choice]:
    """The bags are of one line. A word weighs what it adds to the child's score, beyond its rival's."""
    tree, counts, choices, total = model.label_tree, model.arrays["label_counts"], [], 0.0
    parts = bags.weights[:, None] * model.word_vectors[bags.words].astype(float)
    sharpness, exclusive = float(model.arrays["sharpness"][0]), model.settings.labels == "one"
    for level, child in enumerate(tree.path(label), 1):
        siblings = np.arange(*tree.starts[tree.parents[child] :][:2])
        effects = np.einsum("wk,ck->wc", parts, model.node_vectors[siblings])
        scores, own = effects.sum(axis=0) + model.arrays["priors"][siblings], child - siblings[0]
        chances = probabilities(scores, sharpness, exclusive) if len(parts) else scores
        rival = np.where(siblings == child, -np.inf, scores).argmax()
        effect = effects[:, own] - exclusive * effects[:, rival]
        log_probability = float(np.log(max(chances[own], 1e-300)))
        under, total = tree.labels_under(child), total + log_probability
        names = [
            model.labels[under.start + n] for n in np.argsort(-counts[under], kind="stable")[:_SHOWN_LABELS]
        ]
        words = (
            [model.vocabulary.words[bags.words[n]] for n in np.argsort(-side)[:_SHOWN_WORDS] if side[n] > 0]
            for side in (effect, -effect)
        )
        choices.append(Choice(level, names, float(np.exp(log_probability)), total, *words))
    return choices
