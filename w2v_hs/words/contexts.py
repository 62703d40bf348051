"""What surrounds each word, and blending that into its vector.

Training brings together the words that keep the same company. The blend adds the company itself, averaged
over all of a word's tokens, which for a rare word is far steadier than what a few gradient steps leave.
"""

import math
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, NO_WORD
from w2v_hs.machine import map_ahead
from w2v_hs.matrices import inverse_norms, product, unit
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.job import random_start
from w2v_hs.training.team import Team
from w2v_hs.words.model import WordModel

_RIDGE = 0.05  # of the mean eigenvalue
_HALF_TRUST_COUNT = 50  # a word this frequent teaches the regression half as much as the commonest do
_FULL_FREQUENCY = 1e-3  # commoner words count less as contexts
_LEAST_COLUMNS = 32
_TYPICAL_WORDS = 20_000  # these show what is usual, which a corpus on one topic does not
_PLACING_REACH = 6


class Blend(NamedTuple):
    reach: float  # the mean distance of a context word
    weight: float  # of the contexts, where a rare word's own direction has 1
    rare_count: float = math.inf  # the weight falls with the square root of counts above this
    is_mapped: bool = False
    """True to use what the contexts predict, by one regression (Khodak et al. 2018), and not their sum."""

    def apply(self, model: WordModel, corpus: EncodedCorpus, team: Team) -> None:
        """Set the vectors that users query, at their old lengths. The tree keeps the plain ones."""
        plain, counts = model.word_vectors, model.counts.astype(np.float32)[:, None]
        own = unit(plain - plain.mean(axis=0) if self.is_mapped else plain)
        directions = _telling(own, model.counts) if self.is_mapped else own
        around = unit(context_sums(directions, corpus, team, self.reach))
        if self.is_mapped:
            around = unit(_predicted(own, around, corpus.counts))
        blended = own + self.weight / np.sqrt(1 + counts / self.rare_count) * around
        blended *= (inverse_norms(blended) * np.sqrt(np.vecdot(plain, plain)))[:, None]
        if (old := model.blended_vectors) is not None:  # an update sees only the new contexts
            blended = old + (blended - old) * (corpus.counts[:, None] / counts).astype(np.float32)
        model.blended_vectors = team.from_leader(blended)  # lest CPUs round it differently


def place_new_words(model: WordModel, new: np.ndarray, corpus: EncodedCorpus, team: Team) -> None:
    """Give these words the vectors that their contexts predict. The time follows the words of the corpus."""
    used = np.union1d(np.flatnonzero(corpus.counts), np.flatnonzero(model.learnt)[:_TYPICAL_WORDS])
    numbers = np.full(len(corpus.counts) + 1, NO_WORD, np.int32)  # the last is NO_WORD's own
    numbers[used] = np.arange(len(used))
    vectors, is_known = model.word_vectors[used], model.learnt[used, None]
    centre = vectors.mean(axis=0, where=is_known)
    own = unit(vectors - centre) * is_known
    compact = replace(corpus, word_numbers=numbers[corpus.word_numbers])
    around = unit(context_sums(_telling(own, model.counts[used]) * is_known, compact, team, _PLACING_REACH))
    directions = unit(around + unit(_predicted(own, around, corpus.counts[used] * is_known.ravel())))
    # A little noise parts the words that have the same contexts, or no known ones.
    noise = random_start(np.random.default_rng(model.settings.seed), (len(new), len(centre)))
    offsets = np.pad(directions, ((0, 1), (0, 0)))[numbers[new]] + noise
    length = np.median(np.linalg.norm(vectors[is_known.ravel()] - centre, axis=1))
    model.word_vectors[new] = team.from_leader(centre + offsets * length)


def _telling(directions: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Less what every context has in common, and shortened for the commonest words."""
    weights = np.minimum(1, np.sqrt(_FULL_FREQUENCY * counts.sum() / counts)).astype(np.float32)
    shares = (counts * weights / np.vecdot(counts, weights)).astype(np.float32)
    return (directions - product(shares, directions)) * weights[:, None]


def _predicted(own: np.ndarray, around: np.ndarray, counts: np.ndarray) -> np.ndarray:
    trusted = around * (counts / (counts + _HALF_TRUST_COUNT)).astype(np.float32)[:, None]
    gram = product(trusted.T, around)
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() or 1
    return product(around, np.linalg.solve(gram, product(trusted.T, own)))


def context_sums(directions: np.ndarray, corpus: EncodedCorpus, team: Team, reach: float) -> np.ndarray:
    """For each word, the sum of the directions on its lines, which fade by 1 / `reach` at each step away.

    Each thread takes some columns, so the result is the same on any number.
    """

    def add_up(columns: np.ndarray) -> np.ndarray:
        columns, sums = np.ascontiguousarray(columns), np.zeros(columns.shape, np.float32)
        for ids in corpus.spool:
            words = corpus.word_numbers[ids]
            words = words[(words != NO_WORD) | (ids == LINE_END)]
            for ordered in words, words[::-1].copy():
                _add_preceding(ordered, columns, np.float32(1 - 1 / reach), np.zeros_like(sums[0]), sums)
        return sums

    n_parts = max(1, min(team.threads, directions.shape[1] // _LEAST_COLUMNS))
    parts = map_ahead(add_up, np.array_split(directions, n_parts, axis=1), n_parts)
    return reduce(np.add, team.each(np.hstack(list(parts))))


@kernel
def _add_preceding(
    words: np.ndarray, directions: np.ndarray, fading: np.float32, recent: np.ndarray, sums: np.ndarray
) -> None:
    """NO_WORD ends a line."""
    for word in words:
        if word == NO_WORD:
            recent[:] = 0
        else:
            total, direction = sums[np.uint32(word)], directions[np.uint32(word)]
            for k in range(len(recent)):
                total[k] += recent[k]
                recent[k] = fading * recent[k] + direction[k]
