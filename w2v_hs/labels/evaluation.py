"""A classifier's scores on labelled lines, and how far their labels have drifted from its own."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from w2v_hs.errors import log
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS, UNKNOWN
from w2v_hs.labels.search import Answers, Labeller, Wanted
from w2v_hs.labels.texts import Labelled, Labels
from w2v_hs.text.encoder import Encoded
from w2v_hs.vectors.evaluation import Result, Score

_RANKS = 1, 3, 5
_BINS = 10
_LABEL = 0xFFFFFFFF  # of a pair, whose high half is its line


def evaluate_labels(labeller: Labeller, source: Labelled, threads: int) -> list[Result]:
    """A label that the classifier has never seen counts as a miss. Lines with no label are left out."""
    model = labeller.model

    def answer(encoded: Encoded) -> tuple[Answers, Answers]:
        bags, most = labeller.bags(encoded.ids), 1 if not model.multi_label else len(model.labels)
        return labeller.search(bags, Wanted(max(_RANKS))), labeller.search(bags, Wanted(most, 0.5))

    answers = [own for _, own in labeller.encoder.answer(source, answer, threads)]
    true = _true_labels(source, model.labels).pairs
    columns = (zip(*own, strict=True) for own in zip(*answers, strict=True))
    best, likely = (Answers(*map(np.concatenate, own)) for own in columns)
    return [Result(source.name, *row) for row in _scores(true, best, likely, model.label_counts)]


def label_drift(labeller: Labeller, source: Labelled, threads: int) -> dict[str, Any]:
    """`label_shift` is the share of the labels that would have to change to match the training data's."""
    before, known = labeller.model.label_counts, RESERVED_IDS + labeller.encoder.n_words

    def count(encoded: Encoded) -> np.ndarray:
        ids = encoded.ids[encoded.ids != LINE_END]
        return np.array([len(ids), np.count_nonzero((ids == UNKNOWN) | (ids >= known))])

    counted = (own for _, own in labeller.encoder.answer(source, count, threads))
    words, unknown = sum(counted, np.zeros(2, int))
    names, pairs, *_ = _true_labels(source, labeller.model.labels)
    shares = np.bincount(pairs & _LABEL, minlength=len(names)) / len(pairs)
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
        message = "%s has %d label(s) that the classifier has never seen, such as %r."
        log.warning(message, source.name, len(new), new[0])
    return labels


def _scores(true: np.ndarray, best: Answers, likely: Answers, counts: np.ndarray) -> Iterator[Score]:
    """The frequent labels are those that make up the first half of the training data."""
    is_labelled = np.bincount(true >> 32, minlength=len(best.sizes)) > 0
    lines, pairs = int(is_labelled.sum()), best.lines << 32 | best.labels
    is_right, first = np.isin(pairs, true), (best.ranks == 0) & is_labelled[best.lines]
    for k in _RANKS:
        hits = int(is_right[best.ranks < k].sum())
        yield "total", f"precision@{k}", hits / (lines * min(k, len(counts))), lines, lines
        yield "total", f"recall@{k}", hits / len(true), lines, lines
    given = np.union1d(pairs[first], (likely.lines << 32 | likely.labels)[is_labelled[likely.lines]])
    either = np.bincount(np.append(true, given) & _LABEL)
    both = np.bincount(np.intersect1d(true, given) & _LABEL, minlength=len(either))
    yield "total", "macro_f1", float(np.mean(2 * both[either > 0] / either[either > 0])), lines, lines
    yield "total", "calibration_error", _miscalibration(best, is_right, first), lines, lines
    order = np.argsort(-counts, kind="stable")
    frequent = order[: np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2) + 1]
    for name, invert in ("frequent", False), ("rare", True):
        own = first & np.isin(best.labels, frequent, invert=invert)
        answered, wanted = int(own.sum()), int(np.isin(true & _LABEL, frequent, invert=invert).sum())
        for metric, whole in ("precision@1", answered), ("recall@1", wanted):
            yield name, metric, int(is_right[own].sum()) / whole if whole else None, whole, lines
        yield name, "calibration_error", _miscalibration(best, is_right, own), answered, lines


def _miscalibration(answers: Answers, is_right: np.ndarray, chosen: np.ndarray) -> float | None:
    """The mean gap between an answer's probability and how often it is right, over bins of probability."""
    confidence = answers.probabilities[chosen]
    excess = np.bincount(np.minimum(confidence * _BINS, _BINS - 1).astype(int), confidence - is_right[chosen])
    return float(np.abs(excess).sum() / len(confidence)) if len(confidence) else None
