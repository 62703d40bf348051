"""Scores on analogy questions and on word pairs rated by people."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.vectors import Vectors
from w2v_hs.storage.evaluation_sets import EvaluationSet
from w2v_hs.vectors.neighbours import Term, combine, nearest

_CASE_VARIANTS = 5  # answers to look through for one that is not a question word in another case
Score = tuple[str, str, float | None, int, int]  # a Result without its file
_Items = list[list[Term]]  # the words of those items that can be answered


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
        self._vectors, self._restrict = vectors, restrict
        self._lower = [word.lower() for word in vectors.words[:restrict]]
        self._caseless = {word.casefold(): row for row, word in reversed(list(enumerate(self._lower)))}
        self._lowered = {word: row for row, word in reversed(list(enumerate(self._lower)))}

    def evaluate(self, items: EvaluationSet) -> list[Result]:
        words = {*item for item in items.words}
        terms: dict[str, Term] = {word: row for word in words if (row := self._find(word)) is not None}
        # A cut vocabulary is meant to leave out rare words' questions, so unknown words' stay out too.
        may_spell = items.ratings or self._restrict >= len(self._vectors.words)
        spelled = self._spell(words - terms.keys()) if may_spell else {}
        terms |= spelled
        known = np.array([all(word in terms for word in item) for item in items.words], bool)
        if items.sections:  # no spelled word can be found as the answer
            known &= [question[3] not in spelled for question in items.words]
        if not (answered := list(compress(items.words, known))):
            raise DataError(
                f"The model knows all the words of no item in {items.file}. The first was read as "
                f"{next(iter(items.words), [])}. If those are the wrong columns, give --columns."
            )
        measure = self._correlations if items.ratings else self._accuracies
        scores = list(measure(items, known, [[terms[word] for word in item] for item in answered]))
        if n_spelled := sum(not spelled.keys().isdisjoint(item) for item in answered):
            share = "total", "from_spelling", n_spelled / len(answered), n_spelled, len(answered)
            scores.insert(len(scores) - (not items.ratings), share)
        return [Result(items.file, *score) for score in scores]

    def _spell(self, missing: Iterable[str]) -> dict[str, np.ndarray]:
        unknown = [word for word in missing if self._vectors.index.find(word) is None]
        spelled = zip(unknown, self._vectors.spell(unknown), strict=True)
        return {word: vector for word, vector in spelled if vector.any()}

    def _find(self, word: str) -> int | None:
        variants = list(self._vectors.index.spelling.variants(word))
        exact = map(self._vectors.index.numbers.get, variants)
        lowered = (self._lowered.get(variant.lower()) for variant in variants)
        caseless = (self._caseless.get(variant.casefold()) for variant in variants)
        rows = chain(exact, lowered, caseless)
        return next((row for row in rows if row is not None and row < self._restrict), None)

    def _accuracies(self, questions: EvaluationSet, known: np.ndarray, terms: _Items) -> Iterator[Score]:
        right = np.zeros_like(known)
        right[known] = self._answer(terms)
        sections = np.array(questions.sections)
        groups = {name: sections == name for name in dict.fromkeys(questions.sections) if name}
        syntactic = np.strings.startswith(sections, "gram")
        if syntactic.any() and not syntactic.all():
            groups |= {"semantic": ~syntactic, "syntactic": syntactic}
        for name, members in (groups | {"total": np.ones_like(known)}).items():
            answered = int(known[members].sum())
            accuracy = int(right[members].sum()) / answered if answered else None
            yield name, "accuracy", accuracy, answered, int(members.sum())

    def _answer(self, questions: _Items) -> list[bool]:
        queries = combine(self._vectors, [[(-1, a), (1, b), (1, c)] for a, b, c, _ in questions])
        own = [[row for row in question if isinstance(row, int)] for question in questions]
        k = 1 if len(self._lowered) == len(self._lower) else _CASE_VARIANTS
        found = nearest(self._vectors, queries, k, self._restrict, [rows[:-1] for rows in own])
        right = []
        for question, (rows, _) in zip(own, found, strict=True):
            *given, expected = (self._lower[row] for row in question)
            answers = (self._lower[row] for row in rows.tolist())
            right.append(next((answer for answer in answers if answer not in given), None) == expected)
        return right

    def _correlations(self, pairs: EvaluationSet, known: np.ndarray, terms: _Items) -> Iterator[Score]:
        firsts, seconds = ([[(1, term)] for term in side] for side in zip(*terms, strict=True))
        cosines = np.vecdot(combine(self._vectors, firsts), combine(self._vectors, seconds))
        ratings = np.array(pairs.ratings)[known]
        for metric, x, y in ("spearman", _ranks(ratings), _ranks(cosines)), ("pearson", ratings, cosines):
            varies = len(x) > 1 and np.ptp(x) > 0 and np.ptp(y) > 0
            yield "total", metric, float(np.corrcoef(x, y)[0, 1]) if varies else None, len(x), len(known)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Tied values share their mean rank."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]
