"""The word or item model that users hold. Its methods check their arguments and pass the work on."""

from abc import ABC
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
lazy from matplotlib.figure import Figure

from w2v_hs import settings
from w2v_hs.api.vectors import WordVectors
from w2v_hs.errors import DataError, SettingsError, log
from w2v_hs.machine import thread_count
from w2v_hs.model.vectors import Words, as_word, words_of
from w2v_hs.settings import TOP_K, Columns, Settings, StrPath, Threads, check_choice, check_number
from w2v_hs.storage.exports import Output
from w2v_hs.storage.reader import Answering, Reader, Reading, column_names
from w2v_hs.storage.table_writer import Grouped
from w2v_hs.text.sources import Corpus, open_rows, open_source
from w2v_hs.vectors.evaluation import Evaluator, Result, read_evaluation_set
from w2v_hs.words.distribution import Decision, Prediction, Predictor, Recommendation, explain_word, likeliest
from w2v_hs.words.model import WordModel
lazy from w2v_hs.items.recommender import Recommender, evaluate_next_item
lazy from w2v_hs.plots import plot_tree
lazy from w2v_hs.vectors.subwords import fit_subwords
lazy from w2v_hs.words.scoring import Band, LineScore, Scorer
lazy from w2v_hs.words.updating import corpus_drift


class Model(WordVectors, ABC):
    """Word vectors and, if they came from w2v-hs, the model behind them. Get one from `train` or `load`.

    The methods that give probabilities raise `DataError` if there is no tree.
    """

    _trained: WordModel | None

    def evaluate(
        self,
        *files: StrPath,
        restrict: int = settings.ANALOGY_WORDS,
        columns: Columns = None,
        next_item: bool = False,
        baseline: Corpus | None = None,
        **reading: Unpack[Reading],
    ) -> list[Result]:
        """Score analogy sets and word-pair sets, with only the `restrict` most frequent words known.

        `columns` names or numbers those that hold two words and a rating, or the four words of an analogy.

        With `next_item`, the files are held-out sequences, whose last items `recommend` is to find. Give the
        training corpus as `baseline` to score popularity and co-occurrence too.
        """
        reader = Reader(**reading)
        if next_item:
            score = partial(evaluate_next_item, self._predictor)
            counted = None if baseline is None else open_source(baseline, reader)
            return [row for file in files for row in score(open_source(file, reader), counted)]
        if baseline is not None or reader.columns:
            raise SettingsError("--baseline and --column need --next-item.")
        evaluator = Evaluator(self._vectors, check_number("restrict", restrict))
        names = column_names(columns.split(",") if isinstance(columns, str) else columns)
        sets = (read_evaluation_set(Path(file), reader, names) for file in files)
        return [result for items in sets for result in evaluator.evaluate(items)]

    def predict(
        self,
        context: Words,
        k: int | None = TOP_K,
        *,
        search: str = "exact",
        width: int = settings.BEAM_WIDTH,
        candidates: Words | None = None,
        raw: bool = False,
    ) -> list[Prediction]:
        """The `k` likeliest words near the context's words. With `k=None`, every word or candidate.

        `search` is "exact", "beam" (of this `width`) or "greedy", which finds one word. The probabilities are
        those of real text. With `raw`, here and below, they describe the subsampled text that the model saw.
        """
        check_choice("search", search, settings.SEARCHES)
        k, index = None if k is None else check_number("k", k), self._predictor.model.index
        among = None if candidates is None else index.find_candidates(words_of(candidates))
        distribution = self._predictor.given(self._context(context), raw)
        words, scores = likeliest(distribution, k, search, check_number("width", width), among)
        rows = zip(words.tolist(), np.exp(scores).tolist(), scores.tolist(), strict=True)
        return [Prediction(index.words[word], chance, score, search) for word, chance, score in rows]

    def recommend(
        self, items: Words, k: int = TOP_K, *, candidates: Words | None = None, exclude: Words = ()
    ) -> list[Recommendation]:
        """The `k` items likeliest to follow these, which are oldest first and are never among the answers.

        Unknown items are skipped. If none is known, the answers are the most popular items.
        """
        [(_, found)] = self.recommender(k, candidates=candidates, exclude=exclude)([items])
        return found

    def recommender(
        self, k: int = TOP_K, *, candidates: Words | None = None, exclude: Words = (), threads: Threads = None
    ) -> Recommender:
        """`recommend` for many queries, with the filters prepared once.

        Call the result with any iterable of sequences, or with nothing for every item. It yields each
        sequence with its recommendations. Its `rows` method answers each line or row of a file.
        """
        index, allowed = self._predictor.model.index, None
        named = list(words_of(exclude))
        excluded = [number for number in map(index.find, named) if number is not None]
        if named and not excluded:
            log.warning("Nothing is excluded: no item of that list, such as %r, is known.", named[0])
        if candidates is not None or excluded:
            allowed = np.full(len(index), candidates is None)
            allowed[[] if candidates is None else index.find_candidates(words_of(candidates))] = True
            allowed[excluded] = False
        return Recommender(self._predictor, allowed, check_number("k", k), thread_count(threads))

    def explain(self, target: str, given: Words, *, raw: bool = False) -> list[Decision]:
        """The decisions on the path to `target`, and then, unless `raw`, the correction for subsampling."""
        word = self._predictor.model.index.require(as_word(target))
        return explain_word(self._predictor, self._context(given), word, raw)

    def sample(
        self, context: Words, n: int = TOP_K, *, seed: int = Settings.seed, raw: bool = False
    ) -> list[str]:
        """`n` independent draws from the distribution that `predict` ranks."""
        distribution = self._predictor.given(self._context(context), raw)
        words = self._predictor.model.index.words
        generator = np.random.default_rng(check_number("seed", seed, 0))
        return [words[word] for word in distribution.sample(check_number("n", n, 0, 10**9), generator)]

    def score(self, corpus: Corpus, *, raw: bool = False, **given: Unpack[Answering]) -> Iterator[LineScore]:
        """Yield each line's log-probability. It is a sum over windows, not the probability of a sentence."""
        source, ids, threads = open_rows(open_source, corpus, **given)
        groups = Scorer(self._predictor, raw, threads).by_line(source)
        return Grouped.of((((*row, *ids(1)) for row in rows) for rows in groups) if ids else groups)

    def score_summary(
        self, corpus: Corpus, *, raw: bool = False, threads: Threads = None, **reading: Unpack[Reading]
    ) -> list[Band]:
        """Loss, perplexity and calibration for each band of frequency ranks, and last for all words."""
        source = open_source(corpus, Reader(**reading))
        return Scorer(self._predictor, raw, thread_count(threads)).by_band(source)

    def with_subwords(self, *, threads: Threads = None) -> Model:
        """A model whose vectors lean on their spelling, and that has one for almost any unknown word."""
        if self._vectors.subwords is not None:
            return self
        if self._trained is None:
            return Model(fit_subwords(self._vectors, thread_count(threads)), self._name, origin=self._origin)
        model = replace(self._trained.finished(), settings=replace(self._trained.settings, subwords=True))
        model.arrays = {**model.arrays, **model.spelled_arrays(thread_count(threads))}
        return Model(model, self._name, origin=self._origin)

    def save(self, path: StrPath, *, subwords: bool = False, **options: Any) -> None:
        """As `WordVectors.save`, with `format`, `top` and `replace_spaces`. `subwords` fits those first."""
        Output.of(path, options.get("format")).check()
        WordVectors.save(self.with_subwords() if subwords else self, path, **options)

    def info(self, corpus: Corpus | None = None, **reading: Unpack[Reading]) -> dict[str, Any]:
        """Vocabulary and tree figures, settings and history. With a corpus, how far it drifts from them."""
        if self._trained is None and corpus is None:
            return {"vocabulary": {"words": len(self)}, "settings": {"dim": self.dim}}
        if corpus is None:
            return self._whole.describe()
        drift = corpus_drift(self._whole, open_source(corpus, Reader(**reading)), thread_count())
        return self._whole.describe() | {"corpus": drift}

    def plot_tree(
        self, target: str | None = None, given: Words = (), *, depth: int = 3, output: StrPath | None = None
    ) -> Figure:
        """Draw the top of the tree and the path to `target`, with raw probabilities if `given` words."""
        model, shown = self._predictor.model, list(words_of(given))
        if shown and target is None:
            raise SettingsError("--given needs a target word.")
        word = None if target is None else model.index.require(as_word(target))
        steps = self.explain(target, shown, raw=True) if target is not None and shown else []
        return plot_tree(self._predictor, check_number("depth", depth, 1, 6), word, shown, steps, output)

    @property
    def _whole(self) -> WordModel:
        if self._trained is None:
            raise DataError(f"{self._name} holds only word vectors: it has no tree. Use a .w2v model.")
        return self._trained

    @cached_property
    def _predictor(self) -> Predictor:
        if self._whole.tree is None:
            raise DataError(f"{self._name} was trained with --objective negative, so it has no tree.")
        return Predictor(self._whole, self._whole.tree)

    def _context(self, words: Words) -> np.ndarray:
        vectors = self._predictor.model.plain_vectors
        rows = vectors.index.require_all(words_of(words))
        if not len(rows):
            raise SettingsError("Give at least one context word.")
        return vectors.matrix[rows]
