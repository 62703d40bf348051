"""What a model with a tree can do besides: it is a probability distribution over its words."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from w2v_hs.api.vectors import WordVectors, words_of
from w2v_hs.corpus.sources import Corpus, Source
from w2v_hs.errors import DataError, SettingsError
from w2v_hs.machine import thread_count
from w2v_hs.model.trained import TrainedModel
from w2v_hs.query import explanation, score_reports
from w2v_hs.query import search as searches
from w2v_hs.query.distribution import Predictor
from w2v_hs.query.explanation import Step
from w2v_hs.query.score_reports import Band, LineScore
from w2v_hs.settings import (
    BEAM_WIDTH,
    ENCODING,
    SEARCHES,
    TOP_K,
    Settings,
    check_choice,
    check_number,
)

_DRAWS_AT_ONCE = 1 << 16


class Prediction(NamedTuple):
    word: str
    probability: float
    log_probability: float
    search: str


class TreeProbabilities(WordVectors):
    """The part of `Model` that needs a tree. Without one, these methods raise `DataError`.

    Probabilities are those of real text. With `raw`, they are the plain products along the paths,
    which describe the subsampled text that the model saw.
    """

    _trained: TrainedModel | None
    _name: str

    def predict(
        self,
        context: Iterable[str],
        k: int | None = TOP_K,
        *,
        search: str = "exact",
        width: int = BEAM_WIDTH,
        candidates: Iterable[str] | None = None,
        raw: bool = False,
    ) -> list[Prediction]:
        """The `k` likeliest words near the context's words. With `k=None`, every word or candidate.

        `search` is "exact", "beam" (of this `width`) or "greedy", which finds one word.
        """
        check_choice("search", search, SEARCHES)
        if search != "exact" and (k is None or candidates is not None):
            raise SettingsError(
                f"--all and --candidates are exact, and cannot be used with --search {search}."
            )
        k = None if k is None else check_number("k", k)
        index = self._predictor.model.index
        distribution = self._predictor.given(self._context(context), raw)
        if candidates is not None:
            chosen = index.find_candidates(words_of(candidates))
            words, scores = searches.best(chosen, distribution.of_words(chosen), k)
        elif search == "beam" and k is not None:
            words, scores = searches.beam(distribution, k, check_number("width", width))
        elif search == "greedy":
            words, scores = searches.greedy(distribution)
        else:
            words, scores = searches.exact(distribution, k)
        rows = zip(words.tolist(), np.exp(scores).tolist(), scores.tolist(), strict=True)
        return [Prediction(index.words[word], chance, score, search) for word, chance, score in rows]

    def explain(self, target: str, given: Iterable[str], *, raw: bool = False) -> list[Step]:
        """The decisions on the path to `target`, and then, unless `raw`, the correction for subsampling."""
        word = self._predictor.model.index.require(target)
        return explanation.explain(self._predictor, self._context(given), word, raw)

    def sample(
        self, context: Iterable[str], n: int = TOP_K, *, seed: int = Settings.seed, raw: bool = False
    ) -> list[str]:
        """`n` independent draws from the distribution that `predict` ranks."""
        distribution = self._predictor.given(self._context(context), raw)
        words = self._predictor.model.index.words
        generator = np.random.default_rng(check_number("seed", seed, 0))
        drawn = []
        for start in range(0, check_number("n", n, 0, 10**9), _DRAWS_AT_ONCE):
            components = generator.integers(distribution.n_components, size=min(_DRAWS_AT_ONCE, n - start))
            drawn += [words[word] for word in distribution.draw(components, generator).tolist()]
        return drawn

    def score(
        self, corpus: Corpus, *, raw: bool = False, encoding: str = ENCODING, threads: int | None = None
    ) -> Iterator[LineScore]:
        """Yield each line's log-probability. It is a sum over windows, not the probability of a sentence."""
        from w2v_hs.query.scoring import Scorer

        source = Source.of(corpus, encoding)
        return score_reports.by_line(Scorer(self._predictor, raw, thread_count(threads)).score(source))

    def score_summary(
        self, corpus: Corpus, *, raw: bool = False, encoding: str = ENCODING, threads: int | None = None
    ) -> list[Band]:
        """Loss, perplexity and calibration for each band of frequency ranks, and last for all words."""
        from w2v_hs.query.scoring import Scorer

        source = Source.of(corpus, encoding)
        scorer = Scorer(self._predictor, raw, thread_count(threads), score_reports.CONTEXTS_PER_STRETCH)
        return score_reports.by_band(scorer.score(source), self._predictor, raw)

    @cached_property
    def _predictor(self) -> Predictor:
        if self._trained is None:
            raise DataError(f"{self._name} holds only word vectors: it has no tree. Use a .w2v model.")
        if self._trained.tree is None:
            raise DataError(f"{self._name} was trained with --objective negative, so it has no tree.")
        return Predictor(self._trained, self._trained.tree)

    def _context(self, words: Iterable[str]) -> np.ndarray:
        rows = self._vectors.index.require_all(words_of(words))
        if not len(rows):
            raise SettingsError("Give at least one context word.")
        return self._vectors.matrix[rows]
