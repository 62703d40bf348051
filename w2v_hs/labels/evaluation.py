"""A classifier's scores on labelled lines, and how far their labels have drifted from its own."""

from collections import Counter, defaultdict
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
LABEL_BITS = 0xFFFFFFFF  # of a pair, whose high half is its line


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
    wanted, answered, hits = (
        np.bincount(own & LABEL_BITS, minlength=len(names)).tolist()
        for own in (true, given, np.intersect1d(true, given))
    )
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
        message = "%s has %d label(s) that the classifier has never seen, such as %r."
        log.warning(message, source.name, len(new), new[0])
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
