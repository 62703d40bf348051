"""Neighbours of words and of expressions such as "king - man + woman"."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from w2v_hs.matrices import product, top, unit
from w2v_hs.model.vectors import Vectors
from w2v_hs.similarity.nearest import QUERY_BATCH, nearest

_log = logging.getLogger(__name__)

Terms = list[tuple[int, int | np.ndarray]]  # 1 or -1, and a row or a vector


class Neighbour(NamedTuple):
    word: str
    similarity: float
    """The cosine."""


def parse(vectors: Vectors, query: str, quiet: bool = False) -> Terms:
    """A + or - is an operator only between two terms, with spaces around it, so "c++" and "-" are words."""
    if (number := vectors.index.find_exact(query)) is not None:
        return [(1, number)]
    parts = re.split(r"\s+([-+])\s+", query)
    signs = [1, *(1 if operator == "+" else -1 for operator in parts[1::2])]
    return [(sign, resolve(vectors, word, quiet)) for sign, word in zip(signs, parts[::2], strict=True)]


def resolve(vectors: Vectors, word: str, quiet: bool = False) -> int | np.ndarray:
    found = vectors.resolve(word)
    if not quiet and isinstance(found, np.ndarray):
        _log.info("%r is not in the vocabulary, so its vector comes from its spelling alone.", word)
    return found


def vector_of(vectors: Vectors, term: int | np.ndarray) -> np.ndarray:
    return term if isinstance(term, np.ndarray) else vectors.matrix[term]


def combine(vectors: Vectors, queries: Sequence[Terms]) -> np.ndarray:
    """For each query, the direction of the signed sum of its terms' unit vectors."""
    signs = np.array([[sign] for terms in queries for sign, _ in terms], np.float32)
    rows = unit(np.array([vector_of(vectors, term) for terms in queries for _, term in terms]))
    if len(rows) == len(queries):
        return rows
    return unit(np.add.reduceat(rows * signs, np.cumsum([0, *map(len, queries[:-1])])))


def cosine(vectors: Vectors, first: Terms, second: Terms) -> float:
    """A zero vector is similar to nothing. Programs call this in loops, so a lone word is not copied."""
    a, b = (vector_of(vectors, t[0][1]) if len(t) == 1 else combine(vectors, [t])[0] for t in (first, second))
    lengths = math.sqrt(float(a.dot(a)) * float(b.dot(b)))
    return max(-1.0, min(1.0, float(a.dot(b)) / lengths)) if lengths else 0.0


def neighbours(
    vectors: Vectors, queries: Sequence[Terms], k: int, among: np.ndarray | int | None
) -> Iterator[list[Neighbour]]:
    """A query's own words are never among its answers."""
    words = vectors.index.names
    own = [[row for _, row in terms if isinstance(row, int)] for terms in queries]
    for rows, cosines in nearest(vectors, combine(vectors, queries), k, among, own) if queries else ():
        yield list(map(Neighbour, map(words.__getitem__, rows.tolist()), cosines.tolist()))


def of_one(vectors: Vectors, terms: Terms, k: int, among: np.ndarray | int | None) -> list[Neighbour]:
    """`neighbours` of one query. Programs call this in loops, so it spares the bookkeeping of a batch."""
    if isinstance(among, np.ndarray):
        return next(neighbours(vectors, [terms], k, among))
    own = [row for _, row in terms if isinstance(row, int)]
    query = vector_of(vectors, terms[0][1]) if len(terms) == 1 else combine(vectors, [terms])[0]
    cosines = product(vectors.matrix[:among], query / (math.sqrt(query.dot(query)) or 1))
    cosines *= vectors.inverse_norms[:among]
    for row in own:
        cosines[row : row + 1] = -2
    rows, words = top(cosines, k), vectors.index.names
    found = zip(rows.tolist(), cosines[rows].tolist(), strict=True)
    return [Neighbour(words[row], c if -1 <= c <= 1 else math.copysign(1, c)) for row, c in found if c > -2]


def answer_all(
    vectors: Vectors, queries: Iterable[str], k: int, among: np.ndarray | int | None
) -> Iterator[tuple[str, list[Neighbour]]]:
    remaining = iter(queries)
    while batch := list(islice(remaining, QUERY_BATCH)):
        terms = [parse(vectors, query) for query in batch]
        yield from zip(batch, neighbours(vectors, terms, k, among), strict=True)
