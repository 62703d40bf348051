"""What moved between two sets of vectors.

A word's profile is its dot products with the commonest words. Profiles need no rotation to be compared, and a
short vector, whose direction is mostly noise, has a faint one.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.matrices import product, unit
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.vectors.neighbours import nearest

_NEIGHBOURS = 10
_FITTED_WORDS = 20_000  # the most frequent ones. Rarer vectors are mostly noise
_LANDMARKS = 1000
_LEAST_PEERS, _PEER_GROWTH = 100, 1.25
_LEAST_DISTANCE = 0.01  # so that rounding errors between equal models are no shift
_SAMPLED_WORDS = 200  # in each band


class Shift(NamedTuple):
    word: str
    shift: float  # the distance between its two profiles, as a multiple of the median for words as frequent
    overlap: float  # the share of its nearest neighbours that both models have
    neighbours_a: list[str]
    neighbours_b: list[str]


class Stability(NamedTuple):
    ranks: str
    words: int
    similarity: float  # the median cosine between a word's two vectors, once B is rotated onto A
    overlap: float  # the mean over an even sample of the words


class Compared[Row](list[Row]):
    """The rows of a comparison."""

    difference: float
    """How far the models differ overall: the median cosine distance between a common word's profiles."""


class Comparison:
    """Of the words that both have, ordered by their frequency in whichever has them rarer."""

    def __init__(self, a: Vectors, b: Vectors) -> None:
        numbers = b.index.numbers
        rows_b = np.array([numbers.get(word, -1) for word in a.words])
        rows_a, rows_b = np.flatnonzero(rows_b >= 0), rows_b[rows_b >= 0]
        if len(rows_a) <= (dim := max(a.matrix.shape[1], b.matrix.shape[1])):
            raise DataError(
                f"The two models share {len(rows_a):,} words, and aligning {dim} dimensions takes more than "
                f"{dim}. Were they read with the same tokenizer and case?"
            )
        order = np.argsort(np.maximum(rows_a, rows_b), kind="stable")
        self.index = WordIndex([a.words[row] for row in rows_a[order].tolist()], a.index.spelling)
        shared = a.matrix[rows_a[order]], b.matrix[rows_b[order]]
        ours, theirs = map(unit, shared)
        self._sides = Vectors(self.index, ours), Vectors(self.index, theirs)
        crossed = product(theirs[:_FITTED_WORDS].T, ours[:_FITTED_WORDS])
        left, _, right = np.linalg.svd(crossed, full_matrices=False)
        self.rotation = product(left, right)
        """What to multiply B's vectors by: the orthogonal Procrustes solution."""
        self._cosines = np.vecdot(ours, product(theirs, self.rotation)).clip(max=1)
        moves, self.difference = _compare_profiles(*shared)
        self.moves = moves / _usual(moves)

    def shifts(self, rows: np.ndarray) -> Iterator[Shift]:
        """Neighbours are among the shared words, so that a word's absence is no change."""
        words, own = self.index.words, rows[:, None].tolist()
        found = (nearest(side, side.matrix[rows], _NEIGHBOURS, excluded=own) for side in self._sides)
        for row, *sides in zip(rows.tolist(), *found, strict=True):
            first, second = ([words[other] for other in near.tolist()] for near, _ in sides)
            overlap = len({*first} & {*second}) / len(first)
            yield Shift(words[row], float(self.moves[row]), overlap, first, second)

    def by_band(self) -> Iterator[Stability]:
        size = len(self.index)
        for low, high in pairwise([0, *(10**power for power in range(2, len(str(size - 1)))), size]):
            sample = np.unique(np.linspace(low, high - 1, _SAMPLED_WORDS).astype(int))
            overlap = float(np.mean([row.overlap for row in self.shifts(sample)]))
            similarity = float(np.median(self._cosines[low:high]))
            yield Stability(f"{low + 1}-{high}", high - low, similarity, overlap)


def _compare_profiles(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, float]:
    """Each word's distance, where a common word's profile has length 1, and the overall difference."""
    a, b = (side - side[:_LANDMARKS].mean(axis=0, dtype=float) for side in (a, b))

    def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Of each word's two profiles, without making them."""
        crossed = product(unit(first[:_LANDMARKS]).T, unit(second[:_LANDMARKS]))
        return np.vecdot(product(first, crossed), second)

    aa, bb, ab = dots(a, a) + 1e-30, dots(b, b) + 1e-30, dots(a, b)
    usual_a, usual_b = aa[:_LANDMARKS].mean(), bb[:_LANDMARKS].mean()
    squares = aa / usual_a + bb / usual_b - 2 * ab / np.sqrt(usual_a * usual_b)
    return np.sqrt(squares.clip(0)), max(0, 1 - float(np.median((ab / np.sqrt(aa * bb))[:_LANDMARKS])))


def _usual(distances: np.ndarray) -> np.ndarray:
    """For each place, the median of the distances around it."""
    edges, size = [0], len(distances)
    while (edge := max(edges[-1] + _LEAST_PEERS, int(edges[-1] * _PEER_GROWTH))) + _LEAST_PEERS < size:
        edges.append(edge)
    middles = [(low + high) / 2 for low, high in pairwise([*edges, size])]
    medians = [np.median(peers) for peers in np.split(distances, edges[1:])]
    return np.maximum(np.interp(np.arange(size), middles, medians), _LEAST_DISTANCE)
