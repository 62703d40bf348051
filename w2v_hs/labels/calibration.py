"""Setting a classifier's probabilities and threshold on lines that it has not learnt yet."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from w2v_hs.errors import log
from w2v_hs.kernels.layouts import Bags, Link
from w2v_hs.labels.evaluation import LABEL_BITS, f1_scores
from w2v_hs.labels.lines import LabelledLines
from w2v_hs.labels.model import LabelModel
from w2v_hs.labels.search import Labeller, Wanted, probabilities
from w2v_hs.matrices import product
from w2v_hs.text.lexicon import Ragged

_FEWEST_NODES, _MOST_NODES = 30, 3000
_CONTENDING = 0.15  # where a line may have several labels, the many low scores would drown out the answers
_CALIBRATION_ROUNDS = 6
_THRESHOLDS = np.arange(19, 0, -1) / 20
_ENOUGH_LINES = 5  # of a label, to see that it is never given


def calibrate(model: LabelModel, corpus: LabelledLines) -> None:
    """Set the sharpness with the least squared error on the held-out lines."""
    bags = corpus.held_out_bags()
    nodes = list(islice(_scored_nodes(model, bags), _MOST_NODES))
    if len(nodes) < _FEWEST_NODES:
        log.warning("There are too few lines to calibrate the probabilities, so they are rough.")
        return
    scores, is_true = map(np.concatenate, zip(*nodes, strict=True))
    is_true = is_true * (len(nodes) + 1) / (len(nodes) + 2)  # a few right answers prove no certainty
    starts = np.cumsum([0, *(len(own) for own, _ in nodes)])
    counted = (scores > _CONTENDING) | (not model.multi_label)
    low, high = 0.5, 3.0 if model.multi_label else 30.0
    for _ in range(_CALIBRATION_ROUNDS if counted.any() else 0):
        tried = np.geomspace(low, high, 5).tolist()
        chances = (probabilities(scores, starts, Link(value, not model.multi_label)) for value in tried[1:-1])
        best = 1 + np.argmin([np.square(own - is_true)[counted].sum(dtype=float) for own in chances])
        low, high = tried[best - 1], tried[best + 1]
    model.sharpness = np.array([(low * high) ** 0.5], np.float32)
    _set_threshold(Labeller(model), bags)


def _set_threshold(labeller: Labeller, bags: Bags) -> None:
    """Choose the one with the best F1, and name the labels that it would never give."""
    model = labeller.model
    found = labeller.search(bags, Wanted(10 if model.multi_label else 1))
    true = Ragged(bags.label_starts, bags.labels).owners << 32 | bags.labels

    def given(threshold: float) -> np.ndarray:
        return found.pairs[(found.ranks == 0) | (found.probabilities >= threshold)]

    if model.multi_label:
        model.threshold = float(max(_THRESHOLDS, key=lambda own: f1_scores(true, given(own))[0]))
    common = np.flatnonzero(np.bincount(bags.labels) >= _ENOUGH_LINES)
    if len(never := np.setdiff1d(common, given(model.threshold) & LABEL_BITS)) and not model.settings.balance:
        names = ", ".join(repr(model.labels[label]) for label in never[:5])
        log.warning(f"{len(never)} label(s) are too rare ever to be given, such as {names}. Try --balance.")


def _scored_nodes(model: LabelModel, bags: Bags) -> Iterator[tuple[np.ndarray, ...]]:
    """For each node above a line's labels, its children's scores, and which of them are true."""
    tree = model.tree
    for line in np.flatnonzero(np.diff(bags.starts)).tolist():
        hidden, labels = pooled(model, bags, line), slice(*bags.label_starts[line : line + 2])
        true = {child for label in bags.labels[labels].tolist() for child in tree.path(label)}
        for node in sorted({tree.parents[child] for child in true}):
            first, stop = tree.starts[node : node + 2].tolist()
            is_true = np.zeros(stop - first, bool)
            is_true[[child - first for child in true if first <= child < stop]] = True
            yield product(model.node_vectors[first:stop], hidden) + model.priors[first:stop], is_true


def pooled(model: LabelModel, bags: Bags, line: int) -> np.ndarray:
    own = slice(*bags.starts[line : line + 2])
    return product(bags.weights[own], model.word_vectors[bags.words[own]])
