"""Finding the sharpness that makes a classifier's probabilities true, on lines that it has not learnt yet."""

import logging
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from w2v_hs.kernels.layouts import Bags
from w2v_hs.labels.lines import LabelledLines
from w2v_hs.labels.model import LabelModel
from w2v_hs.labels.search import probabilities
from w2v_hs.matrices import product

_log = logging.getLogger(__name__)

_FEWEST_NODES, _MOST_NODES = 30, 3000
_CONTENDING = 0.15  # where a line may have several labels, the many low scores would drown out the answers
_ROUNDS = 6


def calibrate(model: LabelModel, corpus: LabelledLines) -> None:
    """Set the sharpness with the least squared error on the held-out lines."""
    scored = (_scored_nodes(model, bags, corpus.held_out(bags)) for bags in corpus.in_order())
    nodes = list(islice(chain.from_iterable(scored), _MOST_NODES))
    if len(nodes) < _FEWEST_NODES:
        _log.warning("There are too few lines to calibrate the probabilities, so they are rough.")
        return
    scores, is_true = map(np.concatenate, zip(*nodes, strict=True))
    starts, counted = (
        np.cumsum([0, *(len(own) for own, _ in nodes)]),
        (scores > _CONTENDING) | (not model.multi_label),
    )
    low, high = 0.5, 3.0 if model.multi_label else 30.0
    for _ in range(_ROUNDS if counted.any() else 0):
        tried = np.geomspace(low, high, 5).tolist()
        chances = (probabilities(scores, starts, value, model.multi_label) for value in tried[1:-1])
        low, _, high = tried[
            np.argmin([np.square(own - is_true)[counted].sum(dtype=float) for own in chances]) :
        ][:3]
    model.sharpness = np.array([(low * high) ** 0.5], np.float32)


def _scored_nodes(
    model: LabelModel, bags: Bags, chosen: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each node above a chosen line's labels, its children's scores, and which of them are true."""
    tree = model.tree
    for line in np.flatnonzero(chosen & (np.diff(bags.starts) > 0)).tolist():
        words, labels = (slice(*starts[line : line + 2]) for starts in (bags.starts, bags.label_starts))
        hidden = product(bags.weights[words], model.word_vectors[bags.words[words]])
        true = {child for label in bags.labels[labels].tolist() for child in tree.path(label)}
        for node in sorted({tree.parents[child] for child in true}):
            first, stop = tree.starts[node : node + 2].tolist()
            is_true = np.zeros(stop - first, bool)
            is_true[[child - first for child in true if first <= child < stop]] = True
            yield product(model.node_vectors[first:stop], hidden) + model.priors[first:stop], is_true
