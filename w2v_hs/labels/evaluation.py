"""Comparing a classifier with labelled lines: to score it, to see them drift, and to calibrate it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from w2v_hs.errors import log
from w2v_hs.kernels.helpers import Ragged
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS, UNKNOWN, Bags, Link
from w2v_hs.labels.lines import LabelledLines
from w2v_hs.labels.model import LabelModel
from w2v_hs.labels.search import Answers, Labeller, Wanted, probabilities
from w2v_hs.labels.texts import Labelled, Labels
from w2v_hs.matrices import product
from w2v_hs.text.encoder import Encoded
from w2v_hs.vectors.evaluation import Result, Score

_RANKS = 1, 3, 5
_BINS = 10
LABEL_BITS = 0xFFFFFFFF  # of a pair, whose high half is its line
_FEWEST_NODES, _MOST_NODES = 30, 3000
_CONTENDING = 0.15  # where a line may have several labels, the many low scores would drown out the answers
_CALIBRATION_ROUNDS = 6
_THRESHOLDS = np.arange(19, 0, -1) / 20
_ENOUGH_LINES = 5  # of a label, to see that it is never given


def evaluate_labels(labeller: Labeller, source: Labelled, threads: int, by_label: bool) -> list[Result]:
    """A label that the classifier has never seen counts as a miss. Lines with no label are left out."""
    model = labeller.model

    def answer(encoded: Encoded) -> tuple[Answers, Answers]:
        bags, most = labeller.bags(*encoded[:2]), 1 if not model.multi_label else len(model.labels)
        best = labeller.search(bags, Wanted(max(_RANKS)))
        return best, labeller.search(bags, Wanted(most, model.threshold))

    answers = [own for _, own in labeller.encoder.answer(source, answer, threads)]
    names, true, *_ = _true_labels(source, model.labels)
    columns = (zip(*own, strict=True) for own in zip(*answers, strict=True))
    best, likely = (Answers(*map(np.concatenate, own)) for own in columns)
    given = np.union1d(best.pairs[best.ranks == 0], likely.pairs)
    given = given[np.isin(given >> 32, true >> 32)]
    rows = [*_scores(true, best, given, model.label_counts)]
    rows += _by_label(true, given, names) if by_label else ()
    return [Result(source.name, *row) for row in rows]


def f1_scores(true: np.ndarray, given: np.ndarray) -> tuple[float, float]:
    """Over all the pairs of a line and a label, and as the mean of each label's own."""
    either = np.bincount(np.append(true, given) & LABEL_BITS)
    both = 2 * np.bincount(np.intersect1d(true, given) & LABEL_BITS, minlength=len(either))
    return float(both.sum() / either.sum()), float(np.mean(both[either > 0] / either[either > 0]))


def _by_label(true: np.ndarray, given: np.ndarray, names: list[str]) -> Iterator[Score]:
    """A label is taken for the wrong ones that its missed lines got."""
    pairs = true, given, np.intersect1d(true, given)
    wanted, answered, hits = (np.bincount(own & LABEL_BITS, minlength=len(names)).tolist() for own in pairs)
    wrong, confusions = defaultdict(list), defaultdict[int, Counter[int]](Counter)
    for pair in np.setdiff1d(given, true).tolist():
        wrong[pair >> 32].append(pair & LABEL_BITS)
    for pair in np.setdiff1d(true, given).tolist():
        confusions[pair & LABEL_BITS].update(wrong[pair >> 32])
    for label in sorted(np.flatnonzero(np.add(wanted, answered)).tolist(), key=lambda n: -wanted[n]):
        counts = answered[label], wanted[label]
        for metric, whole in zip(("precision", "recall", "f1"), (*counts, sum(counts) / 2), strict=True):
            yield names[label], metric, hits[label] / whole if whole else None, *counts
        for other, times in confusions[label].most_common(1):
            yield names[label], f"taken_for:{names[other]}", times / wanted[label], times, wanted[label]


def label_drift(labeller: Labeller, source: Labelled, threads: int) -> dict[str, Any]:
    """`label_shift` is the share of the labels that would have to change to match the training data's."""
    before, known = labeller.model.label_counts, RESERVED_IDS + labeller.encoder.n_words

    def count(encoded: Encoded) -> np.ndarray:
        ids = encoded.ids[encoded.ids != LINE_END]
        return np.array([len(ids), np.count_nonzero((ids == UNKNOWN) | (ids >= known))])

    counted = (own for _, own in labeller.encoder.answer(source, count, threads))
    words, unknown = sum(counted, np.zeros(2, int))
    names, pairs, *_ = _true_labels(source, labeller.model.labels)
    shares = np.bincount(pairs & LABEL_BITS, minlength=len(names)) / len(pairs)
    change = shares - np.pad(before / before.sum(), (0, len(names) - len(before)))
    return {
        "tokens": int(words),
        "unknown_share": float(unknown / max(words, 1)),
        "unknown_label_share": float(shares[len(before) :].sum()),
        "label_shift": float(np.abs(change).sum() / 2),
        "most_risen": names[change.argmax()],
        "most_fallen": names[change.argmin()],
    }


def _true_labels(source: Labelled, known: list[str]) -> Labels:
    labels = source.labels(known)
    source.report(source.n_lines, f"{np.count_nonzero(labels.mentions):,} labels")
    if new := labels.names[len(known) :]:
        log.warning(f"{source.name} has {len(new)} label(s) never seen in training, such as {new[0]!r}.")
    return labels


def _scores(true: np.ndarray, best: Answers, given: np.ndarray, counts: np.ndarray) -> Iterator[Score]:
    """The frequent labels are those that make up the first half of the training data."""
    is_labelled = np.bincount(true >> 32, minlength=len(best.sizes)) > 0
    lines = int(is_labelled.sum())
    is_right, first = np.isin(best.pairs, true), (best.ranks == 0) & is_labelled[best.lines]
    for k in (k for k in _RANKS if k < len(counts)):
        hits = int(is_right[best.ranks < k].sum())
        yield "total", f"precision@{k}", hits / (lines * k), lines, lines
        yield "total", f"recall@{k}", hits / len(true), lines, lines
    for metric, value in zip(("micro_f1", "macro_f1"), f1_scores(true, given), strict=True):
        yield "total", metric, value, lines, lines
    yield "total", "calibration_error", _miscalibration(best, is_right, first), lines, lines
    order = np.argsort(-counts, kind="stable")
    frequent = order[: np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2) + 1]
    for name, invert in ("frequent", False), ("rare", True):
        own = first & np.isin(best.labels, frequent, invert=invert)
        answered, wanted = int(own.sum()), int(np.isin(true & LABEL_BITS, frequent, invert=invert).sum())
        for metric, whole in ("precision@1", answered), ("recall@1", wanted):
            yield name, metric, int(is_right[own].sum()) / whole if whole else None, whole, lines
        yield name, "calibration_error", _miscalibration(best, is_right, own), answered, lines


def _miscalibration(answers: Answers, is_right: np.ndarray, chosen: np.ndarray) -> float | None:
    """The mean gap between an answer's probability and how often it is right, over bins of probability."""
    confidence = answers.probabilities[chosen]
    excess = np.bincount(np.minimum(confidence * _BINS, _BINS - 1).astype(int), confidence - is_right[chosen])
    return float(np.abs(excess).sum() / len(confidence)) if len(confidence) else None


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
