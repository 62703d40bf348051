"""Fitting n-gram vectors to finished word vectors, and blending the fit back into the words.

A word's direction is taken to be the sum of its n-grams' vectors plus a part of its own. That is a ridge
regression, which coordinate descent solves: each n-gram in turn gets its best vector, given the others.
The columns are independent problems, so each thread takes some, and the result is the same on any number.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import OnProgress, ignore
from w2v_hs.kernels.jit import exact_kernel
from w2v_hs.kernels.simd import prefetch
from w2v_hs.machine import ThreadPool, map_ahead
from w2v_hs.matrices import inverse_norms, unit
from w2v_hs.model.subwords import KEY_BITS, Ngrams, Subwords
from w2v_hs.model.vectors import Vectors

_RIDGE = 0.35
_SWEEPS = 4
_HALF_TRUST_COUNT = 100  # a word this frequent teaches its n-grams half as much as the commonest do
_BLEND, _RARE_COUNT = 0.85, 10  # the weight of spelling, which doubles for a word this rare
_HELD_OUT = 16  # one word in this many tests how well spelling predicts
_USELESS, _TELLING = 0.1, 0.3  # their mean cosine, where spelling starts to count and where it counts fully
_WORD_BITS = 64 - KEY_BITS
_WORDS_AT_ONCE = 1 << 13
_NGRAMS_AT_ONCE = 1 << 16
_LEAST_COLUMNS = 16
_AHEAD = 8


class _Holders(NamedTuple):
    """Entries starts[g] to starts[g + 1] are the words that hold n-gram g, and its weight in each."""

    starts: np.ndarray
    words: np.ndarray
    weights: np.ndarray


def fit_subwords(vectors: Vectors, threads: int, on_progress: OnProgress = ignore) -> Vectors:
    """Vectors that lean on their spelling, the more the rarer they are, and that have `subwords`."""
    counts = vectors.likely_counts
    trust = (counts / (counts + _HALF_TRUST_COUNT)).astype(np.float32)
    keys, holders = _shared_ngrams(vectors.words, threads)
    centre = vectors.matrix.mean(axis=0)
    own = unit(vectors.matrix - centre)
    held_out = slice(_HELD_OUT // 2, None, _HELD_OUT)
    blind_trust = trust.copy()
    blind_trust[held_out] = 0
    n_slabs = max(1, min(threads, own.shape[1] // _LEAST_COLUMNS))
    residuals = [slab.copy() for slab in np.array_split(own, n_slabs, axis=1)]  # what is yet unexplained
    ngrams = [np.zeros((len(keys), slab.shape[1]), np.float32) for slab in residuals]
    worth = 0.0  # up to 1, by how well spelling predicts words that the fit has not seen
    for sweep in range(_SWEEPS):
        for done in _sweep(holders, blind_trust if sweep < _SWEEPS // 2 else trust, ngrams, residuals):
            on_progress((sweep + done) / _SWEEPS)
        if sweep + 1 == _SWEEPS // 2 and len(true := own[held_out]):
            predicted = unit(true - np.hstack([slab[held_out] for slab in residuals]))
            cosine = np.average(np.vecdot(true, predicted), weights=trust[held_out])
            worth = float(np.clip((cosine - _USELESS) / (_TELLING - _USELESS), 0, 1))
    spelled = own - np.hstack(residuals)
    # A word that means something other than its spelling suggests, as many names do, leans on it less.
    agreement = np.maximum(0, np.vecdot(own, spelled) * inverse_norms(spelled))
    agreement /= max(np.average(agreement, weights=trust), 1e-6)
    weights = worth * _BLEND * agreement**2 * (1 + np.sqrt(_RARE_COUNT / counts))
    spelled *= weights.astype(np.float32)[:, None]
    # Where spelling tells nothing, as in ids, the vectors stay as they were. All keep their length.
    spelled += own if worth == 1 else unit(vectors.matrix - np.float32(worth) * centre)
    spelled *= (inverse_norms(spelled) * np.sqrt(np.vecdot(vectors.matrix, vectors.matrix)))[:, None]
    subwords = Subwords.of(Ngrams(), keys, np.hstack(ngrams, dtype=np.float16))
    return replace(vectors, matrix=spelled, subwords=subwords)


def _shared_ngrams(words: list[str], threads: int) -> tuple[np.ndarray, _Holders]:
    """The keys of the n-grams that several words hold, and their holders. A word's weights have length 1."""

    def entries(start: int) -> np.ndarray:
        found = Ngrams().of([word.encode() for word in words[start : start + _WORDS_AT_ONCE]])
        return np.concatenate([keys << _WORD_BITS | owners + start for owners, keys in found]).view(np.uint64)

    pairs = np.concatenate(list(map_ahead(entries, range(0, len(words), _WORDS_AT_ONCE), threads)))
    pairs, times = np.unique(pairs, return_counts=True)  # a word may hold an n-gram several times
    keys = (pairs >> _WORD_BITS).view(np.int64)
    edges = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
    n_holders = np.diff(edges)
    is_shared = n_holders > 1
    kept = np.repeat(is_shared, n_holders)
    owners = (pairs[kept] % (1 << _WORD_BITS)).astype(np.int32)
    weights = times[kept].astype(np.float32)
    weights /= np.sqrt(np.bincount(owners, weights**2).astype(np.float32))[owners]
    starts = np.append(0, np.cumsum(n_holders[is_shared]))
    return keys[edges[:-1][is_shared]], _Holders(starts, owners, weights)


def _sweep(
    holders: _Holders, trust: np.ndarray, ngrams: list[np.ndarray], residuals: list[np.ndarray]
) -> Iterator[float]:
    """Go once through the n-grams, with a thread for each slab. Yields the share that is done."""
    steps = [np.empty(slab.shape[1], np.float32) for slab in ngrams]
    with ThreadPool(len(ngrams)) as pool:
        for first in range(0, len(ngrams[0]), _NGRAMS_AT_ONCE):
            yield first / len(ngrams[0])
            stop = first + _NGRAMS_AT_ONCE
            descend = partial(_descend, holders._replace(starts=holders.starts[first : stop + 1]), trust)
            list(pool.map(descend, [slab[first:stop] for slab in ngrams], residuals, steps))


@exact_kernel
def _descend(
    holders: _Holders, trust: np.ndarray, ngrams: np.ndarray, residuals: np.ndarray, step: np.ndarray
) -> None:
    """Give each n-gram in turn its best vector. `step` is scratch."""
    starts, words, weights = holders
    width, last = len(step), starts[len(ngrams)] - 1
    for g in range(len(ngrams)):
        ngram, curvature = ngrams[g], np.float32(_RIDGE)
        for k in range(width):
            step[k] = -curvature * ngram[k]
        for at in range(starts[g], starts[g + 1]):
            later = np.int64(words[min(at + _AHEAD, last)])
            for k in range(0, width, 16):
                prefetch(residuals, later * width + k)
            residual, weight = residuals[words[at]], weights[at] * trust[words[at]]
            curvature += weight * weights[at]
            for k in range(width):
                step[k] += weight * residual[k]
        for k in range(width):
            step[k] /= curvature
            ngram[k] += step[k]
        for at in range(starts[g], starts[g + 1]):
            residual, weight = residuals[words[at]], weights[at]
            for k in range(width):
                residual[k] -= weight * step[k]
