"""Scores on analogy questions and on word pairs rated by people."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.vectors import Vectors
from w2v_hs.storage.evaluation_sets import EvaluationSet
from w2v_hs.vectors.neighbours import combine, nearest

_CASE_VARIANTS = 5  # answers to look through for one that is not a question word in another case
Score = tuple[str, str, float | None, int, int]  # a Result without its file


class Result(NamedTuple):
    file: str
    section: str
    metric: str
    """accuracy, spearman, pearson, or from_spelling: the share of the answers that used a spelled vector."""
    value: float | None  # None if too few items could be answered
    answered: int
    total: int


class Evaluator:
    """Only the first `restrict` words count as known.

    A word's exact spelling wins. Failing that, the most frequent one that differs only in case is used.
    """

    def __init__(self, vectors: Vectors, restrict: int) -> None:
        self._vectors, self._n_words, self._restrict = vectors, len(vectors.words), restrict
        self._lower = [word.lower() for word in vectors.words[:restrict]]
        self._caseless = {word.casefold(): row for row, word in reversed(list(enumerate(self._lower)))}
        self._lowered = {word: row for row, word in reversed(list(enumerate(self._lower)))}

    def evaluate(self, items: EvaluationSet) -> list[Result]:
        found = {word: self._find(word) for word in {*words for words in items.words}}
        # A cut vocabulary is meant to leave out rare words' questions, so unknown words' stay out too.
        if items.ratings or self._restrict >= self._n_words:
            found |= self._spell(word for word, row in found.items() if row < 0)
        rows = np.array([[found[word] for word in item] for item in items.words])
        if not items.ratings and len(rows):
            rows[rows[:, 3] >= self._n_words] = -1  # no spelled word can be found as the answer
        if not len(rows) or not (rows >= 0).all(axis=1).any():
            raise DataError(
                f"The model knows all the words of no item in {items.file}. The first was read as "
                f"{next(iter(items.words), [])}. If those are the wrong columns, give --columns."
            )
        scores = list(self._correlations(items, rows) if items.ratings else self._accuracies(items, rows))
        answered = rows[(rows >= 0).all(axis=1)]
        if spelled := int((answered >= self._n_words).any(axis=1).sum()):
            share = "total", "from_spelling", spelled / len(answered), spelled, len(answered)
            scores.insert(len(scores) - (not items.ratings), share)
        return [Result(items.file, *score) for score in scores]

    def _spell(self, missing: Iterable[str]) -> dict[str, int]:
        """Number the unknown words that their spelling gives a vector, from past the last row."""
        unknown = [word for word in missing if self._vectors.index.find(word) is None]
        self._spelled = self._vectors.spell(unknown)
        return {unknown[n]: self._n_words + n for n in np.flatnonzero(self._spelled.any(axis=1)).tolist()}

    def _term(self, row: int) -> int | np.ndarray:
        return row if row < self._n_words else self._spelled[row - self._n_words]

    def _find(self, word: str) -> int:
        """Its row, or -1."""
        variants = list(self._vectors.index.spelling.variants(word))
        exact = map(self._vectors.index.numbers.get, variants)
        lowered = (self._lowered.get(variant.lower()) for variant in variants)
        caseless = (self._caseless.get(variant.casefold()) for variant in variants)
        rows = chain(exact, lowered, caseless)
        return next((row for row in rows if row is not None and row < self._restrict), -1)

    def _accuracies(self, questions: EvaluationSet, rows: np.ndarray) -> Iterator[Score]:
        known, right = rows.min(axis=1) >= 0, np.zeros(len(rows), bool)
        right[known] = self._answer(rows[known].tolist())
        sections = np.array(questions.sections)
        groups = {name: sections == name for name in dict.fromkeys(questions.sections) if name}
        syntactic = np.strings.startswith(sections, "gram")
        if syntactic.any() and not syntactic.all():
            groups |= {"semantic": ~syntactic, "syntactic": syntactic}
        for name, members in (groups | {"total": np.ones(len(rows), bool)}).items():
            answered = int(known[members].sum())
            accuracy = int(right[members].sum()) / answered if answered else None
            yield name, "accuracy", accuracy, answered, int(members.sum())

    def _answer(self, questions: list[list[int]]) -> list[bool]:
        terms = [[(-1, self._term(a)), (1, self._term(b)), (1, self._term(c))] for a, b, c, _ in questions]
        queries = combine(self._vectors, terms)
        k = 1 if len(self._lowered) == len(self._lower) else _CASE_VARIANTS
        found = nearest(self._vectors, queries, k, self._restrict, [question[:3] for question in questions])
        right = []
        for question, (rows, _) in zip(questions, found, strict=True):
            *given, expected = (self._lower[row] for row in question if row < len(self._lower))
            answers = (self._lower[row] for row in rows.tolist())
            right.append(next((answer for answer in answers if answer not in given), None) == expected)
        return right

    def _correlations(self, pairs: EvaluationSet, rows: np.ndarray) -> Iterator[Score]:
        known = (rows >= 0).all(axis=1)
        firsts, seconds = ([[(1, self._term(row))] for row in side] for side in rows[known].T.tolist())
        cosines = np.vecdot(combine(self._vectors, firsts), combine(self._vectors, seconds))
        ratings = np.array(pairs.ratings)[known]
        for metric, x, y in ("spearman", _ranks(ratings), _ranks(cosines)), ("pearson", ratings, cosines):
            varies = len(x) > 1 and np.ptp(x) > 0 and np.ptp(y) > 0
            yield "total", metric, float(np.corrcoef(x, y)[0, 1]) if varies else None, len(x), len(rows)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Tied values share their mean rank."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]
