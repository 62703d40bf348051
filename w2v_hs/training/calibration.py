"""Finding the sharpness that makes a classifier's probabilities true, on lines that it has not learnt yet."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from w2v_hs.kernels.batch import Bags
from w2v_hs.matrices import product
from w2v_hs.model.trained import TrainedModel
from w2v_hs.trees.label_tree import probabilities

_FEWEST_NODES, _MOST_NODES = 30, 3000
_RANGES = {"one": (0.5, 30.0), "several": (0.5, 3.0)}
_CONTENDING = 0.15  # where a line may have several labels, the many low scores would drown out the answers
_ROUNDS = 6


def fitted_sharpness(model: TrainedModel, batches: Iterable[tuple[Bags, np.ndarray]]) -> float | None:
    """The one with the least squared error on the chosen lines, or None if they are too few."""
    nodes = list(islice(chain.from_iterable(_scored_nodes(model, *batch) for batch in batches), _MOST_NODES))
    if len(nodes) < _FEWEST_NODES:
        return None
    scores = np.full((len(nodes), max(len(own) for own, _ in nodes)), -1e3)
    is_true = np.zeros(scores.shape, bool)
    for row, (own, true) in enumerate(nodes):
        scores[row, : len(own)], is_true[row, true] = own, True
    if not (exclusive := model.settings.labels == "one"):
        scores, is_true = scores[scores > _CONTENDING], is_true[scores > _CONTENDING]
    low, high = _RANGES[model.settings.labels]
    for _ in range(_ROUNDS if scores.size else 0):
        tried = np.geomspace(low, high, 5).tolist()
        errors = [np.square(probabilities(scores, value, exclusive) - is_true).sum() for value in tried[1:-1]]
        low, _, high = tried[np.argmin(errors) :][:3]
    return (low * high) ** 0.5


def _scored_nodes(
    model: TrainedModel, bags: Bags, chosen: np.ndarray
) -> Iterator[tuple[np.ndarray, list[int]]]:
    """For each node above a chosen line's labels, its children's scores, and which of them are true."""
    tree = model.label_tree
    for line in np.flatnonzero(chosen & (np.diff(bags.starts) > 0)).tolist():
        words, labels = (slice(*starts[line : line + 2]) for starts in (bags.starts, bags.label_starts))
        hidden = product(bags.weights[words], model.word_vectors[bags.words[words]])
        true = {child for label in bags.labels[labels].tolist() for child in tree.path(label)}
        for node in sorted({tree.parents[child] for child in true}):
            first, stop = tree.starts[node : node + 2].tolist()
            scores = product(model.node_vectors[first:stop], hidden) + model.arrays["priors"][first:stop]
            yield scores, [child - first for child in true if first <= child < stop]
