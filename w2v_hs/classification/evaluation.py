"""A classifier's scores on labelled lines, and how far their labels have drifted from its own."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from w2v_hs.classification.search import Answers, Labeller
from w2v_hs.corpus.labels import MARK, find_separator
from w2v_hs.corpus.lexicon import grown
from w2v_hs.corpus.sources import Source
from w2v_hs.errors import DataError
from w2v_hs.kernels.constants import LINE_END, NO_WORD
from w2v_hs.parallel import map_ahead
from w2v_hs.similarity.evaluation import Result

_log = logging.getLogger(__name__)
_RANKS = 1, 3, 5
_BINS = 10


def evaluate_labels(labeller: Labeller, source: Source, threads: int, may_be_combined: bool) -> list[Result]:
    """A label that the classifier has never seen counts as a miss. Lines with no label are left out."""
    model, new_labels = labeller.model, list[str]()

    def answer(batch: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, Answers, Answers]:
        bags = labeller.bags(*batch)
        likely = labeller.search(bags, 1 if model.settings.labels == "one" else len(model.labels), 0.5)
        return _true_pairs(*batch, len(model.learnt)), labeller.search(bags, max(_RANKS)), likely

    tally = _Tally(model.arrays["label_counts"])
    for answers in map_ahead(answer, labeller.read(source, threads, new_labels), threads):
        tally.add(*answers)
    _check_labels(source.name, tally.true, model.labels, new_labels, may_be_combined)
    return [Result(source.name, *row) for row in tally.rows()]


def label_drift(labeller: Labeller, source: Source, threads: int, may_be_combined: bool) -> dict[str, Any]:
    """`label_shift` is the share of the labels that would have to change to match the training data's."""
    model, new_labels, counts, words, unknown = labeller.model, list[str](), np.zeros(0, np.int64), 0, 0
    for ids, numbers in labeller.read(source, threads, new_labels):
        labels, tokens = (
            _true_pairs(ids, numbers, len(model.learnt)) & 0xFFFFFFFF,
            numbers[ids[ids != LINE_END]],
        )
        counts = grown(counts, len(model.labels) + len(new_labels))
        np.add.at(counts, labels, 1)
        words, unknown = (
            words + int((tokens < len(model.learnt)).sum()),
            unknown + int((tokens == NO_WORD).sum()),
        )
    _check_labels(source.name, counts, model.labels, new_labels, may_be_combined)
    names, before = [*model.labels, *new_labels], model.arrays["label_counts"]
    change = counts[: len(names)] / counts.sum() - np.pad(before / before.sum(), (0, len(new_labels)))
    return {
        "tokens": words,
        "unknown_share": unknown / max(words, 1),
        "unknown_label_share": float(counts[len(before) :].sum() / counts.sum()),
        "label_shift": float(np.abs(change).sum() / 2),
        "most_risen": names[change.argmax()],
        "most_fallen": names[change.argmin()],
    }


def _true_pairs(ids: np.ndarray, numbers: np.ndarray, n_words: int) -> np.ndarray:
    """line << 32 | label, sorted."""
    places = np.flatnonzero(numbers[ids] >= n_words)
    return np.unique(
        np.searchsorted(np.flatnonzero(ids == LINE_END), places) << 32 | numbers[ids[places]] - n_words
    )


def _check_labels(
    name: str, counts: np.ndarray, known: list[str], new: list[str], may_be_combined: bool
) -> None:
    if not counts.any():
        raise DataError(f"Found no labels in {name}. Mark them with {MARK}, or give --label-column.")
    if new and may_be_combined:
        find_separator(name, [*new, *known], may_split=False)
    if new:
        _log.warning(
            "%s has %d label(s) that the classifier has never seen, such as %r.", name, len(new), new[0]
        )


class _Tally:
    """Sums over the lines. The frequent labels are those that make up the first half of the training data."""

    def __init__(self, counts: np.ndarray) -> None:
        order = np.argsort(-counts, kind="stable")
        self._is_rare = np.ones(len(counts) + 1, np.int64)  # the last entry stands for all unknown labels
        self._is_rare[order[: np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2) + 1]] = 0
        self._lines, self._hits = 0, np.zeros(max(_RANKS))
        self.true, self._given, self._right = np.zeros((3, len(counts)), np.int64)
        self._bands = np.zeros((2, 2))  # for each band: its true labels, and those that came first
        self._bins = np.zeros(
            (2, 2, _BINS)
        )  # for each band: its first answers, and their excess of confidence

    def add(self, true: np.ndarray, best: Answers, likely: Answers) -> None:
        labels, is_labelled = true & 0xFFFFFFFF, np.bincount(true >> 32, minlength=len(best.sizes)) > 0
        pairs, ranks = best.lines << 32 | best.labels, best.ranks
        is_right, first = np.isin(pairs, true), (ranks == 0) & is_labelled[best.lines]
        self._lines += int(is_labelled.sum())
        self._hits += np.bincount(ranks, is_right, len(self._hits))
        given = np.union1d(pairs[first], (likely.lines << 32 | likely.labels)[is_labelled[likely.lines]])
        self.true = grown(self.true, labels.max(initial=0) + 1)
        for counts, own in (
            (self.true, true),
            (self._given, given),
            (self._right, np.intersect1d(given, true)),
        ):
            np.add.at(counts, own & 0xFFFFFFFF, 1)
        band, confidence = self._is_rare[best.labels[first]], best.probabilities[first]
        np.add.at(self._bands[0], self._is_rare.take(labels, mode="clip"), 1)
        np.add.at(self._bands[1], band, is_right[first])
        bins = band, np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        np.add.at(self._bins[0], bins, 1)
        np.add.at(self._bins[1], bins, confidence - is_right[first])

    def rows(self) -> Iterator[tuple[str, str, float | None, int, int]]:
        lines, n_labels, hits = self._lines, len(self._given), np.cumsum(self._hits)
        for k in _RANKS:
            yield "total", f"precision@{k}", float(hits[k - 1] / (lines * min(k, n_labels))), lines, lines
            yield "total", f"recall@{k}", float(hits[k - 1] / self.true.sum()), lines, lines
        given, right = (
            np.pad(counts, (0, len(self.true) - n_labels)) for counts in (self._given, self._right)
        )
        seen = self.true + given > 0
        yield "total", "macro_f1", float(np.mean(2 * right[seen] / (self.true + given)[seen])), lines, lines
        yield (
            "total",
            "calibration_error",
            float(np.abs(self._bins[1].sum(axis=0)).sum() / lines),
            lines,
            lines,
        )
        for band, name in enumerate(("frequent", "rare")):
            (true, found), (answers, excess) = self._bands[:, band], self._bins[:, band]
            answered = int(answers.sum())
            for metric, part, whole in (
                ("precision@1", found, answered),
                ("recall@1", found, true),
                ("calibration_error", np.abs(excess).sum(), answered),
            ):
                yield name, metric, float(part / whole) if whole else None, int(whole), lines
