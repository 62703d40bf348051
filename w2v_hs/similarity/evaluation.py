"""Scores on analogy questions and on word pairs rated by people. Case is ignored, as is customary."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from w2v_hs.model.vectors import Vectors
from w2v_hs.similarity.nearest import nearest
from w2v_hs.similarity.neighbours import combine
from w2v_hs.storage.evaluation_sets import Pairs, Questions, read_evaluation_set

_CASE_VARIANTS = 5  # answers to look through for one that is not a question word in another case


class Result(NamedTuple):
    file: str
    section: str
    metric: str
    """accuracy, spearman or pearson."""
    value: float | None
    """None if too few items could be answered."""
    answered: int
    total: int


class Evaluator:
    """Only the first `restrict` words count as known. Of a word's cases, the most frequent is used."""

    def __init__(self, vectors: Vectors, restrict: int) -> None:
        self._vectors, self._restrict = vectors, restrict
        self._upper = [word.upper() for word in vectors.words[:restrict]]
        self._rows = {word: row for row, word in reversed(list(enumerate(self._upper)))}
        self._found: dict[str, int] = {}

    def evaluate(self, path: Path, encoding: str) -> list[Result]:
        items = read_evaluation_set(path, encoding)
        rows = self._correlations(items) if isinstance(items, Pairs) else self._accuracies(items)
        return [Result(str(path), *row) for row in rows]

    def _find(self, items: list[list[str]]) -> np.ndarray:
        """The words' rows, or -1."""
        for word in {word for item in items for word in item} - self._found.keys():
            variants = (variant.upper() for variant in self._vectors.index.spelling.variants(word))
            self._found[word] = next(
                (self._rows[variant] for variant in variants if variant in self._rows), -1
            )
        return np.array([[self._found[word] for word in item] for item in items])

    def _accuracies(self, questions: Questions) -> Iterator[tuple[str, str, float | None, int, int]]:
        rows = self._find(questions.words)
        known, right = rows.min(axis=1) >= 0, np.zeros(len(rows), bool)
        if known.any():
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
        queries = combine(self._vectors, [[(-1, a), (1, b), (1, c)] for a, b, c, _ in questions])
        k = 1 if len(self._rows) == len(self._upper) else _CASE_VARIANTS
        found = nearest(self._vectors, queries, k, self._restrict, [question[:3] for question in questions])
        right = []
        for (*given, expected), (rows, _) in zip(questions, found, strict=True):
            answers = (self._rows[self._upper[row]] for row in rows.tolist())
            right.append(next((answer for answer in answers if answer not in given), None) == expected)
        return right

    def _correlations(self, pairs: Pairs) -> Iterator[tuple[str, str, float | None, int, int]]:
        rows = self._find(pairs.words)
        known = (rows >= 0).all(axis=1)
        cosines = np.vecdot(*(self._vectors.unit(column) for column in rows[known].T))
        ratings = np.array(pairs.ratings)[known]
        for metric, x, y in ("spearman", _ranks(ratings), _ranks(cosines)), ("pearson", ratings, cosines):
            varies = len(x) > 1 and np.ptp(x) > 0 and np.ptp(y) > 0
            yield "total", metric, float(np.corrcoef(x, y)[0, 1]) if varies else None, len(x), len(rows)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Tied values share their mean rank."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(sizes) - (sizes - 1) / 2)[groups]
