"""The model that users hold. Its methods check their arguments and leave the work to other packages."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from w2v_hs.api.description import describe, drift
from w2v_hs.api.frozen_list import FrozenList
from w2v_hs.corpus.sources import Corpus, open_source, open_texts
from w2v_hs.errors import DataError, SettingsError
from w2v_hs.kernels.constants import RESERVED_IDS
from w2v_hs.machine import thread_count
from w2v_hs.matrices import frozen
from w2v_hs.model.spelling import Spelling
from w2v_hs.model.trained import Event, TrainedModel
from w2v_hs.model.vectors import Vectors, Word, WordIndex, as_word, words_of
from w2v_hs.probability import explanation, score_reports
from w2v_hs.probability.distribution import Predictor
from w2v_hs.probability.explanation import Step
from w2v_hs.probability.score_reports import Band, LineScore
from w2v_hs.probability.search import Prediction, Recommendation, likeliest
from w2v_hs.settings import (
    ANALOGY_WORDS,
    BEAM_WIDTH,
    SEARCHES,
    TOP_K,
    Columns,
    Settings,
    StrPath,
    check_choice,
    check_number,
)
from w2v_hs.similarity import neighbours
from w2v_hs.similarity.clusters import cluster
from w2v_hs.similarity.evaluation import Evaluator, Result
from w2v_hs.similarity.neighbours import Neighbour, Terms
from w2v_hs.storage.evaluation_sets import read_evaluation_set
from w2v_hs.storage.exports import Output
from w2v_hs.storage.model_file import Origin
from w2v_hs.storage.outputs import check_writable
from w2v_hs.storage.reader import Reader, Reading, column_names
from w2v_hs.storage.row_writer import write_rows
from w2v_hs.storage.vector_writer import without_spaces

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from w2v_hs.corpus.tokens import Rules
    from w2v_hs.embedding import Embedder
    from w2v_hs.recommendation.recommender import Recommender
    from w2v_hs.training.job import Summary

_log = logging.getLogger(__name__)


class Model:
    """Word vectors and, if they came from w2v-hs, the model behind them. Get one from `train` or `load`.

    A query is tried in its exact spelling, and then as the model's tokenizer would have read it. An unknown
    word raises `UnknownWordError`, unless the model has subwords and its spelling gives it a vector.
    The methods that give probabilities raise `DataError` if there is no tree.
    """

    def __init__(
        self,
        content: TrainedModel | Vectors,
        name: str = "The model",
        summary: "Summary | None" = None,
        origin: Origin | None = None,
    ):
        self._content, self._name, self._origin = content, name, origin
        self._trained = content if isinstance(content, TrainedModel) else None
        self.summary = summary
        """Token counts and timings, on a model that `train`, `update` or `resume` has just returned."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out whatever was cached."""
        return type(self), (replace(self._content), self._name, self.summary, self._origin)

    def __repr__(self) -> str:
        return f"<w2v_hs.Model: {len(self):,} words, {self.dim} dimensions>"

    @cached_property
    def _vectors(self) -> Vectors:
        return self._content if isinstance(self._content, Vectors) else self._content.vectors

    @cached_property
    def words(self) -> list[str]:
        """The words that have vectors, most frequent first. The list is read-only: copy it to change it."""
        return FrozenList(self._vectors.words)

    @property
    def vectors(self) -> np.ndarray:
        """A read-only float32 matrix with a row for each of `words`."""
        return np.asarray(self._vectors.matrix.data.toreadonly())

    @property
    def dim(self) -> int:
        return self._vectors.matrix.shape[1]

    @cached_property
    def counts(self) -> np.ndarray | None:
        """How often each of `words` occurred, read-only. Another tool's vectors have no counts."""
        return frozen(self._trained.arrays["counts"][self._trained.learnt]) if self._trained else None

    def index(self, word: Word) -> int:
        """The word's place in `words`, `vectors` and `counts`."""
        return self._vectors.index.require(as_word(word))

    def __len__(self) -> int:
        return len(self._vectors.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self._vectors.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, (str, Integral)) and self._vectors.index.find(str(word)) is not None

    def __getitem__(self, words: Word | Iterable[Word]) -> np.ndarray:
        """A copy of the word's vector, or a matrix with a row for each word of a list."""
        vectors = self._vectors
        if isinstance(words, (str, bytes)) or not isinstance(words, Iterable):
            return neighbours.vector_of(vectors, neighbours.resolve(vectors, as_word(words))).copy()
        rows = [neighbours.vector_of(vectors, neighbours.resolve(vectors, as_word(word))) for word in words]
        return np.array(rows, np.float32).reshape(-1, self.dim)

    def neighbours(
        self,
        query: Word | ArrayLike,
        k: int = TOP_K,
        *,
        candidates: Iterable[str] | None = None,
        restrict: int | None = None,
    ) -> list[Neighbour]:
        """The `k` words nearest to a word, a vector, or an expression such as "king - man + woman".

        Answers come only from `candidates`, of which unknown ones are ignored, and only from the
        `restrict` most frequent words.
        """
        among = self._among(candidates, restrict)
        return neighbours.of_one(self._vectors, self._terms(query), check_number("k", k), among)

    neighbors = neighbours

    def neighbours_of(
        self,
        queries: Iterable[str] | None = None,
        k: int = TOP_K,
        *,
        candidates: Iterable[str] | None = None,
        restrict: int | None = None,
    ) -> Iterator[tuple[str, list[Neighbour]]]:
        """Yield each query with its neighbours, many times faster than one by one. By default, every word."""
        chosen = self._vectors.index.names if queries is None else words_of(queries)
        return neighbours.answer_all(
            self._vectors, chosen, check_number("k", k), self._among(candidates, restrict)
        )

    def check_query(self, query: Word) -> None:
        """Raise `UnknownWordError` if `neighbours` would."""
        neighbours.parse(self._vectors, as_word(query), quiet=True)

    def analogy(
        self, a: Word, b: Word, c: Word, k: int = TOP_K, *, restrict: int | None = None
    ) -> list[Neighbour]:
        """`a` is to `b` as `c` is to which words? The three themselves are left out."""
        terms = [
            (sign, neighbours.resolve(self._vectors, as_word(word)))
            for sign, word in ((-1, a), (1, b), (1, c))
        ]
        return neighbours.of_one(self._vectors, terms, check_number("k", k), self._among(None, restrict))

    def similarity(self, a: Word | ArrayLike, b: Word | ArrayLike) -> float:
        """The cosine between two words, vectors or expressions."""
        return neighbours.cosine(self._vectors, self._terms(a), self._terms(b))

    def evaluate(
        self,
        *files: StrPath,
        restrict: int = ANALOGY_WORDS,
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
        reader = Reader.of(**reading)
        if next_item:
            from w2v_hs.recommendation.evaluation import evaluate_next_item

            read = partial(open_source, reader=reader)
            counted = None if baseline is None else read(baseline)
            return [
                row
                for file in files
                for row in evaluate_next_item(self._predictor, read(file), counted, thread_count())
            ]
        if baseline is not None or reader.columns:
            raise SettingsError("--baseline and --column need --next-item.")
        evaluator = Evaluator(self._vectors, check_number("restrict", restrict))
        names = column_names(columns.split(",") if isinstance(columns, str) else columns)
        sets = (read_evaluation_set(Path(file), reader, names) for file in files)
        return [result for items in sets for result in evaluator.evaluate(items)]

    def tokenize(self, text: str) -> list[str]:
        """The tokens that training would have read: with the model's tokenizer, case and phrases."""
        encoder = self._embedder.encoder
        encoded = encoder.encode([*open_texts(as_word(text), Reader()).blocks()])
        return encoder.spelled(encoded, encoded.ids[encoded.ids >= RESERVED_IDS])

    def embed(
        self,
        texts: Any,
        *,
        output: StrPath | None = None,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> Any:
        """A float32 row for each text: the mean of its words' vectors, in which frequent words count less.

        `texts` is a list of strings or of token lists, a pandas column, or a `Path`, whose lines or rows are
        the texts. A lone string gets one vector. With an `output`, the rows are written there, not returned.
        """
        source = open_texts(texts, Reader.of(**reading))
        blocks = self._embedder(source, thread_count(threads))
        if output is not None:
            check_writable(Path(output), source.files)
            return write_rows(Path(output), blocks, self.dim)
        rows = np.concatenate([np.empty((0, self.dim), np.float32), *blocks])
        return rows[0] if isinstance(texts, str) and not source.files else rows

    def clusters(self, k: int, *, seed: int = Settings.seed) -> dict[str, int]:
        """Each word's class, from 0 to k - 1, by spherical k-means."""
        classes = cluster(self._vectors, check_number("k", k), check_number("seed", seed, 0))
        return dict(zip(self, classes.tolist(), strict=True))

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

        `search` is "exact", "beam" (of this `width`) or "greedy", which finds one word. The probabilities are
        those of real text. With `raw`, here and below, they describe the subsampled text that the model saw.
        """
        check_choice("search", search, SEARCHES)
        k, index = None if k is None else check_number("k", k), self._predictor.model.index
        among = None if candidates is None else index.find_candidates(words_of(candidates))
        distribution = self._predictor.given(self._context(context), raw)
        words, scores = likeliest(distribution, k, search, check_number("width", width), among)
        rows = zip(words.tolist(), np.exp(scores).tolist(), scores.tolist(), strict=True)
        return [Prediction(index.words[word], chance, score, search) for word, chance, score in rows]

    def recommend(
        self,
        items: Iterable[str],
        k: int = TOP_K,
        *,
        candidates: Iterable[str] | None = None,
        exclude: Iterable[str] = (),
    ) -> list[Recommendation]:
        """The `k` items likeliest to follow these, which are oldest first and are never among the answers.

        Unknown items are skipped. If none is known, the answers are the most popular items.
        """
        return next(self.recommender(k, candidates=candidates, exclude=exclude)([items]))[1]

    def recommender(
        self,
        k: int = TOP_K,
        *,
        candidates: Iterable[str] | None = None,
        exclude: Iterable[str] = (),
        threads: int | None = None,
    ) -> "Recommender":
        """`recommend` for many queries, with the filters prepared once.

        Call the result with any iterable of sequences, or with nothing for every item. It yields each
        sequence with its recommendations.
        """
        from w2v_hs.recommendation.recommender import Recommender

        index, allowed = self._predictor.model.index, None
        named = list(words_of(exclude))
        excluded = [number for number in map(index.find, named) if number is not None]
        if named and not excluded:
            _log.warning("Nothing is excluded: no item of that list, such as %r, is known.", named[0])
        if candidates is not None or excluded:
            allowed = np.full(len(index), candidates is None)
            allowed[[] if candidates is None else index.find_candidates(words_of(candidates))] = True
            allowed[excluded] = False
        return Recommender(self._predictor, allowed, check_number("k", k), thread_count(threads))

    def explain(self, target: str, given: Iterable[str], *, raw: bool = False) -> list[Step]:
        """The decisions on the path to `target`, and then, unless `raw`, the correction for subsampling."""
        word = self._predictor.model.index.require(as_word(target))
        return explanation.explain(self._predictor, self._context(given), word, raw)

    def sample(
        self, context: Iterable[str], n: int = TOP_K, *, seed: int = Settings.seed, raw: bool = False
    ) -> list[str]:
        """`n` independent draws from the distribution that `predict` ranks."""
        distribution = self._predictor.given(self._context(context), raw)
        words = self._predictor.model.index.words
        generator = np.random.default_rng(check_number("seed", seed, 0))
        return [words[word] for word in distribution.sample(check_number("n", n, 0, 10**9), generator)]

    def score(
        self,
        corpus: Corpus,
        *,
        raw: bool = False,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> Iterator[LineScore]:
        """Yield each line's log-probability. It is a sum over windows, not the probability of a sentence."""
        from w2v_hs.probability.scoring import Scorer

        source = open_source(corpus, replace(Reader.of(**reading), by_row=True))
        return score_reports.by_line(Scorer(self._predictor, raw, thread_count(threads)).score(source))

    def score_summary(
        self,
        corpus: Corpus,
        *,
        raw: bool = False,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> list[Band]:
        """Loss, perplexity and calibration for each band of frequency ranks, and last for all words."""
        from w2v_hs.probability.scoring import Scorer

        source = open_source(corpus, replace(Reader.of(**reading), by_row=True))
        scorer = Scorer(self._predictor, raw, thread_count(threads), score_reports.CONTEXTS_PER_STRETCH)
        return score_reports.by_band(scorer.score(source), self._predictor, raw)

    @property
    def settings(self) -> Settings | None:
        """What it was trained with, or None for another tool's vectors."""
        return self._trained.settings if self._trained else None

    @property
    def history(self) -> list[Event]:
        """A dictionary for each phase so far, with the loss of each epoch."""
        return [dict(event) for event in self._trained.history] if self._trained else []

    def with_subwords(self, *, threads: int | None = None) -> "Model":
        """A model whose vectors lean on their spelling, and that has one for almost any unknown word."""
        from w2v_hs.training.subwords import fit_subwords, subword_arrays

        if self._vectors.subwords is not None:
            return self
        if self._trained is None:
            return Model(
                fit_subwords(self._vectors, None, thread_count(threads)), self._name, origin=self._origin
            )
        model = self._trained.finished()
        arrays = {**model.arrays, **subword_arrays(model, thread_count(threads))}
        return Model(
            replace(model, arrays=arrays, settings=replace(model.settings, subwords=True)),
            self._name,
            origin=self._origin,
        )

    def save(
        self,
        path: StrPath,
        *,
        format: str | None = None,
        top: int | None = None,
        replace_spaces: bool = False,
        subwords: bool = False,
    ) -> None:
        """Write the model, or export its `top` most frequent vectors. Any old file is replaced atomically.

        The suffix picks the format, unless `format` does: model, text, binary, glove, npy, projector or
        fasttext. Most cannot hold a word with a space in it, unless `replace_spaces` writes an underscore
        there. `subwords` saves `with_subwords()` instead.
        """
        output = Output.of(path, format)
        output.check()
        is_cut = top is not None or replace_spaces
        if is_cut and self._trained and output.format == "model":
            raise SettingsError("--top and --replace-spaces need a vector format: a model keeps every word.")
        model = self.with_subwords() if subwords else self
        if is_cut:
            vectors, rows = model._vectors, slice(None if top is None else check_number("top", top))
            words = without_spaces(vectors.words[rows]) if replace_spaces else vectors.words[rows]
            output.write(
                Vectors(WordIndex(words), vectors.matrix[rows], vectors.subwords), origin=self._origin
            )
        else:
            whole = (
                model._trained.finished() if model._trained and output.format == "model" else model._content
            )
            output.write(whole, origin=self._origin)

    def info(
        self,
        corpus: Corpus | None = None,
        **reading: Unpack[Reading],
    ) -> dict[str, Any]:
        """Vocabulary and tree figures, settings and history. With a corpus, how far it drifts from them."""
        if corpus is not None:
            trained = self._whole("compared with a corpus")
            return describe(trained) | {
                "corpus": drift(trained, open_source(corpus, Reader.of(**reading)), thread_count())
            }
        if self._trained is None:
            return {"vocabulary": {"words": len(self)}, "settings": {"dim": self.dim}}
        return describe(self._trained)

    def plot_words(
        self,
        words: Iterable[str] = (),
        k: int = 5,
        *,
        pairs: Iterable[tuple[str, str]] = (),
        restrict: int | None = None,
        output: StrPath | None = None,
        coordinates: StrPath | None = None,
    ) -> "Figure":
        """Draw words with their `k` neighbours, or else `pairs` joined by arrows, in two dimensions.

        Neighbours come from the `restrict` most frequent words.
        `output` is a PNG, SVG or PDF file, and `coordinates` a file for tab-separated word, x and y.
        """
        from w2v_hs.plots.words import plot_neighbourhoods, plot_pairs

        words = list(words_of(words))
        pairs = [(as_word(a), as_word(b)) for a, b in pairs]
        named = [*words, *chain.from_iterable(pairs)]
        for word in named:
            neighbours.resolve(self._vectors, word)
        vectors = self._vectors.including(named)
        index = vectors.index
        if bool(words) == bool(pairs):
            raise SettingsError("Give either words or --pair to draw.")
        if pairs:
            return plot_pairs(vectors, [index.require_all(pair) for pair in pairs], output, coordinates)
        return plot_neighbourhoods(
            vectors,
            index.require_all(words),
            check_number("k", k, 0),
            self._among(None, restrict),
            output,
            coordinates,
        )

    def plot_tree(
        self,
        target: str | None = None,
        given: Iterable[str] = (),
        *,
        depth: int = 3,
        output: StrPath | None = None,
    ) -> "Figure":
        """Draw the top of the tree and the path to `target`, with raw probabilities if `given` words."""
        from w2v_hs.plots.tree import plot_tree

        model, given = self._predictor.model, list(words_of(given))
        if given and target is None:
            raise SettingsError("--given needs a target word.")
        word = None if target is None else model.index.require(as_word(target))
        steps = self.explain(target, given, raw=True) if target is not None and given else []
        return plot_tree(self._predictor, check_number("depth", depth, 1, 6), word, given, steps, output)

    def plot_loss(self, *, output: StrPath | None = None) -> "Figure":
        """Draw the training and validation loss of each epoch."""
        from w2v_hs.plots.loss import plot_loss

        return plot_loss(self._whole("plotted as a loss curve").history, output)

    def _whole(self, purpose: str) -> TrainedModel:
        if self._trained is None:
            raise DataError(
                f"{self._name} holds only word vectors, with no tree or history, so it cannot be {purpose}."
            )
        return self._trained

    def _terms(self, query: Any) -> Terms:
        if isinstance(query, str) or not np.ndim(query):
            return neighbours.parse(self._vectors, as_word(query))
        vector = np.asarray(query)
        if vector.dtype.kind not in "fiu":
            raise TypeError(
                "A query is one word or one vector. Write 'a + b' for a sum, or use neighbours_of."
            )
        if vector.shape not in ((self.dim,), (1, self.dim)) or not np.isfinite(vector).all():
            raise SettingsError(
                f"A query vector needs {self.dim} finite numbers. This has the shape {vector.shape}."
            )
        return [(1, (vector / (np.abs(vector).max() or 1)).astype(np.float32).ravel())]

    def _among(self, candidates: Iterable[str] | None, restrict: int | None) -> np.ndarray | int | None:
        if restrict is not None:
            check_number("restrict", restrict)
        if candidates is None:
            return restrict
        rows = self._vectors.index.find_candidates(words_of(candidates))
        return rows if restrict is None else rows[rows < restrict]

    @cached_property
    def _rules(self) -> "Rules":
        from w2v_hs.corpus.tokens import Rules

        return Rules.of(self._trained.settings, self._trained.phrases) if self._trained else Rules(Spelling())

    @cached_property
    def _embedder(self) -> "Embedder":
        from w2v_hs.embedding import Embedder

        return Embedder(self._vectors, self.counts, self._rules)

    @cached_property
    def _predictor(self) -> Predictor:
        if self._trained is None:
            raise DataError(f"{self._name} holds only word vectors: it has no tree. Use a .w2v model.")
        if self._trained.tree is None:
            raise DataError(f"{self._name} was trained with --objective negative, so it has no tree.")
        return Predictor(self._trained, self._trained.tree)

    def _context(self, words: Iterable[str]) -> np.ndarray:
        vectors = self._predictor.model.plain_vectors
        rows = vectors.index.require_all(words_of(words))
        if not len(rows):
            raise SettingsError("Give at least one context word.")
        return vectors.matrix[rows]
