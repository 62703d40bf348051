"""The log-probability of a corpus: the training kernel at rate 0, over whole windows of every word."""

import queue
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.sources import Source
from w2v_hs.corpus.tokens import Rules, TokenStream, report_overlong
from w2v_hs.engine.table import NO_COPIES, Table
from w2v_hs.engine.worker import Chunk, Task, Worker
from w2v_hs.kernels.windows import LINE_END, UNKNOWN, Windows, combine_contexts
from w2v_hs.parallel import map_ahead
from w2v_hs.query.distribution import Predictor

_CHUNK_TOKENS = 1 << 16
_HIDDEN_NUMBERS = 1 << 17  # at once, to stay in cache


class Scored(NamedTuple):
    """A stretch of the corpus. `words` has its known words and line ends, and the rest one entry for each."""

    words: np.ndarray
    log_probability: np.ndarray
    predictions: np.ndarray
    unknown: np.ndarray
    """The unknown tokens just before."""
    contexts: np.ndarray
    """The hidden vectors of some predictions, drawn at random."""


class Scorer:
    def __init__(self, predictor: Predictor, raw: bool, threads: int, contexts: int = 0) -> None:
        """`contexts` is how many hidden vectors to draw from each stretch."""
        model = self._model = predictor.model
        self._threads, self._contexts = threads, contexts
        self._correction = None if raw or model.keep.min() == 1 else predictor.correction
        self._log_normalisers = np.full(len(model.keep), np.nan)  # skip-gram's, filled as words turn up
        table = self._table = Table(
            len(model.word_vectors), len(model.node_vectors), model.settings.dim, threads
        )
        table.load(model)
        word_numbers = np.arange(UNKNOWN, table.n_words, dtype=np.int32)
        settings = replace(model.settings, sample=0.0, fixed_window=True)
        task = Task.of(settings, model.vocabulary.counts, model.tree, word_numbers, table.aliases(NO_COPIES))
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for number in range(threads):
            self._idle.put(Worker(*table.view(number, NO_COPIES), task))

    def score(self, source: Source) -> Iterator[Scored]:
        model = self._model
        stream = TokenStream(source, Rules.of(model.settings, model.phrases), self._threads)
        stream.lexicon.intern(model.vocabulary.words)  # so that a word's id is its number
        chunks = _chunks(stream, model.learnt, model.settings.window)
        yield from map_ahead(lambda pair: self._score_chunk(*pair), chunks, self._threads)
        report_overlong(source.name, stream.overlong, stream.overlong_bytes, stream.bytes)

    def _score_chunk(self, chunk: Chunk, unknown: np.ndarray) -> Scored:
        words = chunk.ids[chunk.begin : chunk.end]
        log_probability = np.zeros(len(words))
        predictions = np.zeros(len(words), np.int64)
        worker = self._idle.get()
        try:
            span = worker.prepare(chunk, seed=0)
            worker.learn(span)
            all_words = chunk.ids[chunk.ids >= 0]
            windows = worker.lesson.windows._replace(words=all_words)
            centres = np.arange(span.start, span.stop)
            counts = windows.before[centres] + windows.after[centres]
            counts = counts if self._model.settings.arch == "skipgram" else np.minimum(counts, 1)
            scores = -worker.lesson.losses[centres].astype(np.float64)
            if self._correction is not None:
                scores -= counts * self._correction.log_keep[all_words[centres]]
                scores -= np.where(counts, self._normalisers(windows, centres), 0)
            log_probability[words >= 0], predictions[words >= 0] = scores, counts
            return Scored(words, log_probability, predictions, unknown, self._draw(windows, centres, counts))
        finally:
            self._idle.put(worker)

    def _normalisers(self, windows: Windows, centres: np.ndarray) -> np.ndarray:
        """For each window, the sum of its predictions' log-normalisers."""
        assert self._correction is not None
        if self._model.settings.arch == "cbow":
            blocks = np.array_split(centres, len(centres) * self._model.settings.dim // _HIDDEN_NUMBERS + 1)
            return np.concatenate(
                [self._correction.log_normalisers(self._hidden(windows, part)) for part in blocks]
            )
        new = np.unique(windows.words[np.isnan(self._log_normalisers[windows.words])])
        self._log_normalisers[new] = self._correction.log_normalisers(self._model.word_vectors[new])
        values = self._log_normalisers[windows.words]
        sums = np.append(0, np.cumsum(values))
        return (
            sums[centres + windows.after[centres] + 1]
            - sums[centres - windows.before[centres]]
            - values[centres]
        )

    def _hidden(self, windows: Windows, centres: np.ndarray) -> np.ndarray:
        """CBOW's hidden vectors."""
        hidden = np.empty((len(centres), self._model.settings.dim), np.float32)
        combine_contexts(windows, centres, self._table.matrix, self._model.settings.context == "mean", hidden)
        return hidden

    def _draw(self, windows: Windows, centres: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if not (self._contexts and counts.any()):
            return np.empty((0, self._model.settings.dim), np.float32)
        evenly = (np.arange(self._contexts) + 0.5) * (counts.sum() / self._contexts)
        drawn = centres[np.searchsorted(np.cumsum(counts), evenly, side="right")]
        if self._model.settings.arch == "cbow":
            return self._hidden(windows, drawn)
        # A word is an input as often as it is predicted.
        return self._model.word_vectors[windows.words[drawn]]


def _chunks(
    stream: Iterable[np.ndarray], learnt: np.ndarray, window: int
) -> Iterator[tuple[Chunk, np.ndarray]]:
    """Chunks of known words and line ends, with the unknown tokens before each counted.

    A word waits until its whole window has arrived.
    """
    known = np.concatenate([[False, True], learnt, [False]])  # by id + 2: UNKNOWN, LINE_END, words, the rest
    ids = np.empty(0, np.int32)
    unknown = np.empty(0, np.int64)
    begin = 0
    skipped = 0
    for block in stream:
        for piece in np.array_split(block, len(block) // _CHUNK_TOKENS + 1):
            places = np.flatnonzero(known.take(piece + 2, mode="clip"))
            gaps = np.diff(places, prepend=-1 - skipped, append=len(piece)) - 1
            ids = np.append(ids, piece[places])
            unknown = np.append(unknown, gaps[:-1])
            skipped = gaps[-1]
            end = len(ids) if len(ids) and ids[-1] == LINE_END else len(ids) - window
            if end > begin:
                yield Chunk(ids, 0, begin, end), unknown[begin:end]
                done = max(0, end - window)
                ids, unknown, begin = ids[done:], unknown[done:], end - done
