"""Spherical k-means."""

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.matrices import product, unit
from w2v_hs.model.vectors import Vectors

_ROUNDS = 20
_SETTLED = 0.002  # the share of words that may still move
_SEEDING_WORDS_PER_CLUSTER = 20
_BLOCK_SCORES = 1 << 21


def cluster(vectors: Vectors, k: int, seed: int) -> np.ndarray:
    """Each word's class. Classes are numbered in order of their first word."""
    if k > len(vectors.words):
        raise DataError(f"Cannot make {k:,} clusters of {len(vectors.words):,} words. Lower -k.")
    points = unit(vectors.matrix)
    centres = _spread_out(points, k, np.random.default_rng(seed))
    classes = np.full(len(points), -1)
    for _ in range(_ROUNDS):
        before, (classes, fit) = classes, _assign(points, centres)
        empty = np.flatnonzero(np.bincount(classes, minlength=k) == 0)
        worst_placed = np.argsort(fit, kind="stable")[: len(empty)]
        classes[worst_placed] = empty
        if np.mean(before != classes) <= _SETTLED:
            break
        order = np.argsort(classes, kind="stable")
        for number, members in enumerate(np.split(order, np.searchsorted(classes[order], np.arange(1, k)))):
            centres[number] = points[members].sum(axis=0)
        centres = unit(centres)
    _, first_words, compact = np.unique(classes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_words))[compact]


def _spread_out(points: np.ndarray, k: int, generator: np.random.Generator) -> np.ndarray:
    """k-means++ on a sample: each centre is drawn in proportion to its distance from those before."""
    points = points[generator.permutation(len(points))[: max(2000, k * _SEEDING_WORDS_PER_CLUSTER)]]
    distances, chosen = np.full(len(points), 2.0), []
    for _ in range(k):
        drawn = generator.random() * distances.sum() * (1 - 1e-9)
        chosen.append(np.searchsorted(np.cumsum(distances), drawn))
        distances = np.clip(1 - product(points, points[chosen[-1]]), 1e-9, distances)
    return points[chosen]


def _assign(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its cosine with it."""
    size = max(1, _BLOCK_SCORES // len(centres))
    classes, fit = np.empty(len(points), np.int64), np.empty(len(points), np.float32)
    for start in range(0, len(points), size):
        scores = product(points[start : start + size], centres.T)
        best = classes[start : start + size] = scores.argmax(axis=1)
        fit[start : start + size] = scores[np.arange(len(best)), best]
    return classes, fit
