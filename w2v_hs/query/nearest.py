"""Exact nearest neighbours by cosine, as blocked matrix products in bounded memory."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from w2v_hs.model.vectors import Vectors

QUERY_BLOCK = 256
_WORD_BLOCK = 1 << 14
_GROUP = 32


def nearest(
    vectors: Vectors,
    queries: np.ndarray,
    k: int,
    among: np.ndarray | int | None = None,
    excluded: list[list[int]] | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each unit query, up to k rows and their cosines, best first. Ties go to the lower row.

    `among` is sorted rows, or a number of leading rows. `excluded` lists rows to leave out for each query.
    """
    rows = among if isinstance(among, np.ndarray) else np.arange(len(vectors.matrix[:among]))
    size = max(1, min(QUERY_BLOCK, (1 << 22) // min(k, max(1, len(rows)))))
    for start in range(0, len(queries), size):
        block = queries[start : start + size]
        banned = [
            (query, row) for query, own in enumerate((excluded or [])[start : start + size]) for row in own
        ]
        owners, found, cosines = _search(vectors, block, k, rows, np.array(banned, np.int64).reshape(-1, 2))
        splits = np.searchsorted(owners, np.arange(len(block) + 1)).tolist()
        cosines = cosines.clip(-1, 1)
        yield from ((found[a:b], cosines[a:b]) for a, b in pairwise(splits))


def _search(
    vectors: Vectors, queries: np.ndarray, k: int, rows: np.ndarray, banned: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The query, row and cosine of each result, in order."""
    owners, found, cosines = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
    floor = np.full(len(queries), -2, np.float32)  # a query's k-th best so far
    size = max(_WORD_BLOCK, k)
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        span = slice(part[0], part[-1] + 1) if part[-1] - part[0] < len(part) else part
        scores = np.empty((-(-len(part) // _GROUP) * _GROUP, len(queries)), np.float32)
        scores[len(part) :] = -np.inf
        matrix, scales = vectors.matrix[span], vectors.inverse_norms[span, None]
        if len(queries) > matrix.shape[1]:  # scale whichever is smaller
            np.matmul(matrix * scales, queries.T, out=scores[: len(part)])
        else:
            np.multiply(matrix @ queries.T, scales, out=scores[: len(part)])
        places = np.searchsorted(part, banned[:, 1]).clip(max=len(part) - 1)
        here = part[places] == banned[:, 1]
        scores[places[here], banned[here, 0]] = -np.inf
        new_places, new_owners = _contenders(scores, k, floor)
        owners, found = np.append(owners, new_owners), np.append(found, part[new_places])
        cosines = np.append(cosines, scores[new_places, new_owners])
        order = np.lexsort((found, -cosines, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        last = order[ranks == k - 1]
        floor[owners[last]] = cosines[last]
        kept = order[ranks < k]
        owners, found, cosines = owners[kept], found[kept], cosines[kept]
    return owners, found, cosines


def _contenders(scores: np.ndarray, k: int, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in `scores` that may be in their column's top k.

    One fast pass finds the best of each group of rows. The k-th best of those bounds the k-th best of
    all from below, so only a few groups need a closer look.
    """
    groups = scores.reshape(-1, _GROUP, scores.shape[1])
    best = groups.max(axis=1)
    bar = np.nextafter(floor, np.float32(2))  # a tie with an earlier row loses
    if len(best) > k and floor.min() < -1.5:
        bar = np.maximum(bar, np.partition(best, -k, axis=0)[-k])
    group, query = np.nonzero(best >= bar)
    hit, member = np.nonzero(groups[group, :, query] >= bar[query, None])
    return group[hit] * _GROUP + member, query[hit]
