"""The log-probability of a corpus: the training kernel at rate 0, over whole windows of every word."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.kernels.sgd import SEPARATE, pool_examples
from w2v_hs.learning import NO_COPIES, Parameters, Worker
from w2v_hs.text.blocks import Source
from w2v_hs.text.encoder import Encoder, report_reading
from w2v_hs.text.spool import Chunks
from w2v_hs.words.distribution import Distribution, Predictor
from w2v_hs.words.windows import Windows

_CHUNK_TOKENS = 1 << 16
_HIDDEN_NUMBERS = 1 << 17  # at once, to stay in cache
_CONTEXTS_PER_STRETCH = 4096  # hidden vectors from which the probability of each band is estimated


class LineScore(NamedTuple):
    line: int  # from 1, counting on through all the files
    log_probability: float | None  # the sum over the line's predictions, or None if it has none
    predictions: int
    unknown: int


class Band(NamedTuple):
    """Predictions of the words in a range of frequency ranks, or of "all"."""

    ranks: str
    predictions: int
    loss: float | None
    perplexity: float | None
    observed: float | None  # the share of predictions whose word is in the band
    predicted: float | None  # the probability that the model gives the band, estimated by sampling
    unknown: int | None = None


class Scored(NamedTuple):
    """A stretch of the corpus. `words` has its known words, and a negative number at each line's end.

    The next three have an entry for each of those.
    """

    words: np.ndarray
    log_probability: np.ndarray
    predictions: np.ndarray
    unknown: np.ndarray  # the unknown tokens just before
    contexts: np.ndarray  # the hidden vectors of some predictions, drawn at random
    lines: Sequence[int] = ()  # the numbers of the lines that end in it


class Scorer:
    def __init__(self, predictor: Predictor, raw: bool, threads: int) -> None:
        model = self._model = predictor.model
        self._predictor, self._raw, self._threads, self._contexts = predictor, raw, threads, 0
        self._correction = None if raw or model.keep.min() == 1 else predictor.correction
        self._log_normalisers = np.full(len(model.keep), np.nan)  # skip-gram's, filled as words turn up
        self._parameters = Parameters(model.n_inputs, len(model.node_vectors), model.settings.dim, 1)
        self._parameters.load(model)
        examples = Windows(model, sample=0.0, fixed_window=True)
        self._pooled, (self._worker,) = examples.pooling != SEPARATE, examples.workers(self._parameters)

    def by_line(self, source: Source) -> Iterator[Iterable[LineScore]]:
        """Some lines at a time."""
        unfinished = np.zeros(3)
        for scored in self._stretches(source):
            ends = scored.words < 0
            lines: np.ndarray = np.cumsum(ends) - ends
            n_lines = int(ends.sum())
            columns = scored.log_probability, scored.predictions, scored.unknown
            sums = np.array([np.bincount(lines, column, n_lines + 1) for column in columns], float)
            sums[:, 0] += unfinished
            unfinished, counts = sums[:, -1], sums[1:, :-1].astype(np.int64)
            totals = np.where(counts[0] > 0, sums[0, :-1], None)  # type: ignore[call-overload]
            yield map(LineScore, scored.lines, totals.tolist(), *counts.tolist())

    def by_band(self, source: Source) -> list[Band]:
        """Ranks 1-10, 11-100 and so on, then all together."""
        predictor, raw, self._contexts = self._predictor, self._raw, _CONTEXTS_PER_STRETCH
        n_words, generator = predictor.tree.n_words, np.random.default_rng(0)
        tops = [*(10**power for power in range(1, len(str(n_words - 1)))), n_words]
        bands = np.searchsorted(tops, np.arange(n_words), side="right")
        (losses, observed, predicted), unknown = np.zeros((3, len(tops))), 0
        for scored in self._stretches(source):
            own = bands[scored.words]  # line ends land anywhere, with no weight
            losses -= np.bincount(own, scored.log_probability, len(tops))
            observed += np.bincount(own, scored.predictions, len(tops))
            unknown += int(scored.unknown.sum())
            for start in range(0, len(scored.contexts), predictor.correction.block):
                hidden = scored.contexts[start : start + predictor.correction.block]
                drawn = Distribution(predictor, hidden, raw).draw(np.arange(len(hidden)), generator)
                weight = scored.predictions.sum() / len(scored.contexts)
                predicted += np.bincount(bands[drawn], minlength=len(tops)) * weight
        names = [f"{low + 1}-{high}" for low, high in zip([0, *tops], tops, strict=False)]
        total = observed.sum()
        rows = [_band(*row, total) for row in zip(names, losses, observed, predicted, strict=True)]
        return [*rows, _band("all", losses.sum(), total, total, total)._replace(unknown=unknown)]

    def _stretches(self, source: Source) -> Iterator[Scored]:
        model = self._model
        encoder = Encoder(model.packed_words, model.rules)
        numbers, lines = deque[int](), 0

        def read() -> Iterator[np.ndarray]:
            for own, ids in encoder.answer(source, lambda encoded: encoded.ids, self._threads, None):
                numbers.extend(own.tolist())
                yield ids

        chunks = _chunks(read(), model.learnt, model.settings.window)
        for scored in source.map(lambda chunk: self._score_chunk(*chunk), chunks, self._threads):
            ended = [numbers.popleft() for _ in range(np.count_nonzero(scored.words < 0))]
            lines += len(ended)
            yield scored._replace(lines=ended)
        report_reading(source, lines, 0, "")

    def _score_chunk(self, ids: np.ndarray, begin: int, end: int, unknown: np.ndarray) -> Scored:
        words = ids[begin:end] - RESERVED_IDS
        log_probability, predictions = np.zeros(len(words)), np.zeros(len(words), np.int64)
        worker = replace(self._worker, hot=self._parameters.view(0, NO_COPIES)[1])  # this thread's own
        worker.learn(worker.prepare(Chunks(ids, np.array([[0, begin, end, len(ids), 0]]))))
        chosen = np.arange(np.count_nonzero(words >= 0)) + np.count_nonzero(ids[:begin] != LINE_END)
        columns = worker.batch.columns
        counts = np.minimum(columns.sizes[chosen], 1) if self._pooled else columns.sizes[chosen]
        scores = -worker.batch.losses[chosen].astype(np.float64)
        if self._correction is not None and len(chosen):
            scores -= counts * self._correction.log_keep[columns.targets[chosen]]
            scores -= np.where(counts, self._normalisers(worker, chosen), 0)
        log_probability[words >= 0], predictions[words >= 0] = scores, counts
        return Scored(words, log_probability, predictions, unknown, self._draw(worker, chosen, counts))

    def _normalisers(self, worker: Worker, chosen: np.ndarray) -> np.ndarray:
        """For each window, the sum of its predictions' log-normalisers."""
        assert self._correction is not None
        if self._pooled:
            blocks = np.array_split(chosen, len(chosen) * self._model.settings.dim // _HIDDEN_NUMBERS + 1)
            hidden = (self._hidden(worker, part) for part in blocks)
            return np.concatenate(list(map(self._correction.log_normalisers, hidden)))
        columns = worker.batch.columns
        begins, ends = columns.begins[chosen], columns.begins[chosen] + columns.sizes[chosen] + 1
        words = columns.inputs[: ends.max()]
        new = np.unique(words[np.isnan(self._log_normalisers[words])])
        self._log_normalisers[new] = self._correction.log_normalisers(self._model.word_vectors[new])
        values = self._log_normalisers[words]
        sums = np.append(0, np.cumsum(values))
        return sums[ends] - sums[begins] - values[chosen]

    def _hidden(self, worker: Worker, chosen: np.ndarray) -> np.ndarray:
        """A hidden vector for each window. Unpooled, a word is an input as often as it is a target."""
        if not self._pooled:
            return self._model.word_vectors[worker.batch.columns.targets[chosen]]
        padded = np.empty((len(chosen), worker.hot.shared.shape[1]), np.float32)
        pool_examples(worker.rows, worker.batch, chosen, padded)
        return np.ascontiguousarray(padded[:, : self._model.settings.dim])

    def _draw(self, worker: Worker, chosen: np.ndarray, counts: np.ndarray) -> np.ndarray:
        if not (self._contexts and counts.any()):
            return np.empty((0, self._model.settings.dim), np.float32)
        evenly = (np.arange(self._contexts) + 0.5) * (counts.sum() / self._contexts)
        return self._hidden(worker, chosen[np.searchsorted(np.cumsum(counts), evenly, side="right")])


def _chunks(
    stream: Iterable[np.ndarray], learnt: np.ndarray, window: int
) -> Iterator[tuple[np.ndarray, int, int, np.ndarray]]:
    """Known words and line ends, where their own part begins and ends, and the unknown tokens before each.

    A word waits until its whole window has arrived.
    """
    known = np.pad(learnt, (RESERVED_IDS, 1))  # the last entry stands for all later ids
    known[LINE_END] = True
    ids, unknown = np.empty(0, np.int32), np.empty(0, np.int64)
    begin = skipped = 0
    for block in stream:
        for piece in np.array_split(block, len(block) // _CHUNK_TOKENS + 1):
            places = np.flatnonzero(known.take(piece, mode="clip"))
            gaps = np.diff(places, prepend=-1 - skipped, append=len(piece)) - 1
            ids = np.append(ids, piece[places])
            unknown = np.append(unknown, gaps[:-1])
            skipped = gaps[-1]
            end = len(ids) if len(ids) and ids[-1] == LINE_END else len(ids) - window
            if end > begin:
                yield ids, begin, end, unknown[begin:end]
                done = max(0, end - window)
                ids, unknown, begin = ids[done:], unknown[done:], end - done


def _band(name: str, loss: float, observed: float, predicted: float, total: float) -> Band:
    mean = (float(loss / observed), float(np.exp(min(loss / observed, 700)))) if observed else (None, None)
    shares = (float(observed / total), float(predicted / total)) if total else (None, None)
    return Band(name, int(observed), *mean, *shares)
