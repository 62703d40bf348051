"""Exact nearest neighbours by cosine, of words and of expressions such as "king - man + woman"."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import log
from w2v_hs.matrices import product, top, unit
from w2v_hs.model.vectors import Vectors

Among = np.ndarray | int | None  # sorted rows, or a number of leading rows
Term = int | np.ndarray  # a known word's row, or any vector
Terms = list[tuple[int, Term]]  # each with its sign, 1 or -1
QUERY_BATCH = 4096
_WORD_BLOCK = 1 << 17
_BLOCK_SCORES = 1 << 24
_BATCH_RESULTS = 1 << 21
_GROUP = 32


class Neighbour(NamedTuple):
    word: str
    similarity: float  # the cosine


def parse_query(vectors: Vectors, query: str, quiet: bool = False) -> Terms:
    """A + or - is an operator only between two terms, with spaces around it, so "c++" and "-" are words."""
    if (number := vectors.index.find_exact(query)) is not None:
        return [(1, number)]
    parts = re.split(r"\s+([-+])\s+", query)
    signs = [1, *(1 if operator == "+" else -1 for operator in parts[1::2])]
    return [(sign, resolve_word(vectors, word, quiet)) for sign, word in zip(signs, parts[::2], strict=True)]


def resolve_word(vectors: Vectors, word: str, quiet: bool = False) -> Term:
    found = vectors.resolve(word)
    if not quiet and isinstance(found, np.ndarray):
        log.info("%r is not in the vocabulary, so its vector comes from its spelling alone.", word)
    return found


def vector_of(vectors: Vectors, term: Term) -> np.ndarray:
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


def _neighbours(vectors: Vectors, queries: list[Terms], k: int, among: Among) -> Iterator[list[Neighbour]]:
    """A query's own words are never among its answers."""
    words = vectors.index.names
    own = [[row for _, row in terms if isinstance(row, int)] for terms in queries]
    for rows, cosines in nearest(vectors, combine(vectors, queries), k, among, own):
        yield list(map(Neighbour, map(words.__getitem__, rows.tolist()), cosines.tolist()))


def neighbours_of_one(vectors: Vectors, terms: Terms, k: int, among: Among) -> list[Neighbour]:
    """`neighbours` of one query. Programs call this in loops, so it spares the bookkeeping of a batch."""
    if isinstance(among, np.ndarray):
        return next(_neighbours(vectors, [terms], k, among))
    own = [row for _, row in terms if isinstance(row, int)]
    query = vector_of(vectors, terms[0][1]) if len(terms) == 1 else combine(vectors, [terms])[0]
    cosines = product(vectors.matrix[:among], query / (math.sqrt(query.dot(query)) or 1))
    cosines *= vectors.inverse_norms[:among]
    for row in own:
        cosines[row : row + 1] = -2
    rows, words = top(cosines, k), vectors.index.names
    found = zip(rows.tolist(), cosines[rows].tolist(), strict=True)
    return [Neighbour(words[row], c if -1 <= c <= 1 else math.copysign(1, c)) for row, c in found if c > -2]


def neighbours_of_all(
    vectors: Vectors, queries: Iterable[str], k: int, among: Among
) -> Iterator[tuple[str, list[Neighbour]]]:
    for batch in batched(queries, QUERY_BATCH):
        terms = [parse_query(vectors, query) for query in batch]
        yield from zip(batch, _neighbours(vectors, terms, k, among), strict=True)


class _Hits(NamedTuple):
    queries: np.ndarray
    rows: np.ndarray
    cosines: np.ndarray


def nearest(
    vectors: Vectors, queries: np.ndarray, k: int, among: Among = None, excluded: Sequence[list[int]] = ()
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each unit query, up to k rows and their cosines, best first. Ties go to the lower row.

    `excluded` lists rows to leave out for each query.
    """
    rows = among if isinstance(among, np.ndarray) else np.arange(len(vectors.matrix[:among]))
    size = max(1, min(QUERY_BATCH, _BATCH_RESULTS // max(1, min(k, len(rows)))))
    for start in range(0, len(queries), size):
        batch, own = queries[start : start + size], excluded[start : start + size]
        banned = np.array([(query, row) for query, its in enumerate(own) for row in its], int).reshape(-1, 2)
        hits = _Hits(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))
        for first in range(0, len(rows), _WORD_BLOCK):
            parts = hits, *_search(vectors, batch, k, rows[first : first + _WORD_BLOCK], banned)
            hits = _Hits(*map(np.concatenate, zip(*parts, strict=True)))
            hits = _top(hits, k) if first else hits
        splits = np.searchsorted(hits.queries, np.arange(len(batch) + 1))
        cosines = hits.cosines.clip(-1, 1)
        yield from ((hits.rows[a:b], cosines[a:b]) for a, b in pairwise(splits.tolist()))


def _search(
    vectors: Vectors, queries: np.ndarray, k: int, rows: np.ndarray, banned: np.ndarray
) -> Iterator[_Hits]:
    """The best k of these rows for each query."""
    span = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
    matrix, scales = vectors.matrix[span], vectors.inverse_norms[span]
    scale_first = len(queries) > matrix.shape[1]  # the matrix or the scores, whichever is smaller
    matrix = matrix * scales[:, None] if scale_first else matrix
    places = np.searchsorted(rows, banned[:, 1]).clip(max=len(rows) - 1)
    size = min(len(queries), _BLOCK_SCORES // len(rows))
    buffer = np.full((size, -(-len(rows) // _GROUP) * _GROUP), -np.inf, np.float32)
    for start in range(0, len(queries), size):
        scores = buffer[: len(queries) - start]
        filled = product(queries[start : start + size], matrix.T, out=scores[:, : len(rows)])
        if not scale_first:
            filled *= scales
        here = (rows[places] == banned[:, 1]) & (start <= banned[:, 0]) & (banned[:, 0] < start + size)
        scores[banned[here, 0] - start, places[here]] = -np.inf
        query, place = _contenders(scores, k)
        yield _top(_Hits(start + query, rows[place], scores[query, place]), k)


def _contenders(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The places in `scores` that may be in their row's top k.

    One fast pass finds the best of each group of columns. The k-th best of those bounds the k-th best
    of all from below, so only a few groups need a closer look.
    """
    groups = scores.reshape(len(scores), _GROUP, -1)
    best, bar = groups.max(axis=1), np.full(len(scores), -2, np.float32)
    if best.shape[1] > k:
        bar = np.maximum(bar, best.max(axis=1) if k == 1 else np.partition(best, -k, axis=1)[:, -k])
    # Zero or equal vectors can tie at the bar in every group. Of such ties, only the first k can win.
    crowded = np.flatnonzero(np.count_nonzero(best >= bar[:, None], axis=1) > 2 * k)
    ties = [np.flatnonzero(scores[query] == bar[query])[:k].copy() for query in crowded]
    bar[crowded] = np.nextafter(bar[crowded], np.float32(2))
    query, group = np.divmod(np.flatnonzero(best >= bar[:, None]), best.shape[1])
    hit, member = np.divmod(np.flatnonzero(groups[query, :, group] >= bar[query, None]), _GROUP)
    queries = np.append(query[hit], np.repeat(crowded, list(map(len, ties))) if ties else query[:0])
    return queries, np.concatenate([member * best.shape[1] + group[hit], *ties])


def _top(hits: _Hits, k: int) -> _Hits:
    """Each query's best k, sorted."""
    order = np.lexsort((hits.rows, -hits.cosines, hits.queries))
    queries = hits.queries[order]
    kept = order[np.arange(len(order)) - np.searchsorted(queries, queries) < k]
    return _Hits(*(column[kept] for column in hits))
