"""Neighbours of words and of expressions such as "king - man + woman"."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from w2v_hs.matrices import unit
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.similarity.nearest import QUERY_BATCH, nearest

Terms = list[tuple[int, int]]  # (1 or -1, row)


class Neighbour(NamedTuple):
    word: str
    similarity: float
    """The cosine."""


def parse(index: WordIndex, query: str) -> Terms:
    """A + or - is an operator only between two terms, with spaces around it, so "c++" and "-" are words."""
    if (number := index.find_exact(query)) is not None:
        return [(1, number)]
    parts = re.split(r"\s+([-+])\s+", query)
    signs = [1, *(1 if operator == "+" else -1 for operator in parts[1::2])]
    return [(sign, index.require(term)) for sign, term in zip(signs, parts[::2], strict=True)]


def combine(vectors: Vectors, queries: Sequence[Terms]) -> np.ndarray:
    """For each query, the direction of the signed sum of its terms' unit vectors."""
    signs, rows = np.array([term for terms in queries for term in terms]).T
    starts = np.cumsum([0, *map(len, queries[:-1])])
    return unit(np.add.reduceat(vectors.unit(rows) * signs[:, None].astype(np.float32), starts))


def cosine(vectors: Vectors, first: Terms, second: Terms) -> float:
    """A zero vector is similar to nothing. Programs call this in loops, so a lone word is not copied."""
    a, b = (vectors.matrix[t[0][1]] if len(t) == 1 else combine(vectors, [t])[0] for t in (first, second))
    lengths = math.sqrt(float(a.dot(a)) * float(b.dot(b)))
    return max(-1.0, min(1.0, float(a.dot(b)) / lengths)) if lengths else 0.0


def neighbours(
    vectors: Vectors, queries: Sequence[Terms], k: int, among: np.ndarray | int | None
) -> Iterator[list[Neighbour]]:
    """A query's own words are never among its answers."""
    words = vectors.words
    own = [[row for _, row in terms] for terms in queries]
    for rows, cosines in nearest(vectors, combine(vectors, queries), k, among, own) if queries else ():
        yield list(map(Neighbour, map(words.__getitem__, rows.tolist()), cosines.tolist()))


def answer_all(
    vectors: Vectors, queries: Iterable[str], k: int, among: np.ndarray | int | None
) -> Iterator[tuple[str, list[Neighbour]]]:
    remaining = iter(queries)
    while batch := list(islice(remaining, QUERY_BATCH)):
        terms = [parse(vectors.index, query) for query in batch]
        yield from zip(batch, neighbours(vectors, terms, k, among), strict=True)
