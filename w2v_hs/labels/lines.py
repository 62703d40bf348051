"""A classifier's examples: lines as bags of weighted words, whose targets are their labels."""

import math
import threading
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS, UNKNOWN, Bags
from w2v_hs.kernels.rows import HotRows, Rows
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.kernels.wide import TICKS_PER_LINE, Branches, Learning, Scratch, learn_lines
from w2v_hs.labels.model import LabelModel
from w2v_hs.learning import Examples, Recipe, Totals, Worker
from w2v_hs.text.lexicon import Ragged
from w2v_hs.text.spool import EncodedCorpus

_LINES_AT_ONCE = 1 << 12
_HELD_OUT_SHARE, _HELD_OUT_LINES = 0.1, 1500
_PACE_POWER = -0.25
_DECAY, _DECAY_OF_ALL = 0.05, 0.4  # the fewer the labels, the sooner each overfits
_LEAST_ERROR = 0.01


class Bagger:
    """Any thread may call it."""

    def __init__(self, word_weights: np.ndarray) -> None:
        self._weights, self._scratch = np.array(word_weights), threading.local()
        self._rows = np.arange(-RESERVED_IDS, len(word_weights), dtype=np.int32)

    def __call__(self, ids: np.ndarray, numbers: np.ndarray | None = None) -> Bags:
        """`ids` are whole lines. They are an `Encoder`'s, unless `numbers` gives the word of each."""
        if not hasattr(self._scratch, "places"):
            self._scratch.places = np.zeros(len(self._weights), np.int64)
        starts, label_starts = np.zeros((2, np.count_nonzero(ids == LINE_END) + 1), np.int64)
        words, weights = np.empty(len(ids), np.int32), np.empty(len(ids), np.float32)
        bags = Bags(starts, words, weights, label_starts, words[:0])
        _fill(ids, self._rows if numbers is None else numbers, self._weights, self._scratch.places, bags)
        return bags._replace(words=words[: starts[-1]], weights=weights[: starts[-1]])


@kernel
def _fill(ids: np.ndarray, numbers: np.ndarray, rarities: np.ndarray, places: np.ndarray, bags: Bags) -> None:
    """`places` says where each word was last put. Checking that spares clearing it for each line."""
    starts, words, weights = bags.starts, bags.words, bags.weights
    line = begin = end = 0
    for token in ids:
        word = numbers[np.uint32(token if token < len(numbers) else UNKNOWN)]
        if word >= 0:
            at = places[np.uint32(word)]
            if begin <= at < end and words[np.uint64(at)] == word:
                weights[np.uint64(at)] += 1
            else:
                words[np.uint64(end)], weights[np.uint64(end)] = word, 1
                places[np.uint32(word)] = end
                end += 1
        elif token == LINE_END:
            squares = 0.0
            for at in range(begin, end):
                times, rarity = weights[np.uint64(at)], rarities[np.uint32(words[np.uint64(at)])]
                weight = rarity * (1 + math.log(times) if times > 1 else 1)
                weights[np.uint64(at)], squares = weight, squares + weight * weight
            for at in range(begin, end):
                weights[np.uint64(at)] *= np.float32(1 / math.sqrt(squares))
            line, begin = line + 1, end
            starts[line] = end


class LabelledLines(EncodedCorpus):
    """Each chunk takes its lines from all over the corpus, so a file that is sorted by label does no harm.

    `counts` are those of the words and then of the labels. A line with no label is left out.
    """

    def __init__(self, text: EncodedCorpus, pairs: np.ndarray, mentions: np.ndarray) -> None:
        """`pairs` are line << 32 | label, sorted."""
        ends, done = [np.zeros(1, np.int64)], 0
        for ids in text.spool:
            ends.append(done + 1 + np.flatnonzero(ids == LINE_END))
            done += len(ids)
        self._ids = Ragged(np.concatenate(ends), text.spool.mapped())
        self.bagger = Bagger(np.ones(len(text.counts), np.float32))
        self._lines, sizes = np.unique(pairs >> 32, return_counts=True)
        self._labels, self.n_lines = Ragged.of_sizes(sizes, pairs.astype(np.int32)), len(sizes)
        self._n_words = len(text.counts)
        length = int(self._ids.sizes[self._lines].sum()) + len(pairs)
        tokens = text.tokens + int(mentions.sum())
        super().__init__(text.spool, text.word_numbers, np.append(text.counts, mentions), tokens, [length])
        # Strides of the golden ratio spread the most evenly. One with no common factor visits every line.
        self._stride = round(0.618034 * self.n_lines)
        while math.gcd(self._stride, self.n_lines) > 1:
            self._stride += 1

    @property
    def size(self) -> int:
        return self.lengths[0]

    @property
    def order_digest(self) -> int:
        return zlib.crc32(self._labels.values.data, self.spool.checksum)

    def chunk_bounds(self, numbers: np.ndarray, of: int, margin: int) -> np.ndarray:
        """Each chunk's first place in the shuffled order, and the next one's."""
        return (numbers[:, None] + [0, 1]) * self.n_lines // of

    def read(self, bounds: np.ndarray) -> Any:
        places = np.concatenate([np.arange(*own) for own in bounds.tolist()])
        return self._bags(places * self._stride % self.n_lines)

    def in_order(self) -> Iterator[Bags]:
        for first in range(0, self.n_lines, _LINES_AT_ONCE):
            yield self._bags(np.arange(first, min(first + _LINES_AT_ONCE, self.n_lines)))

    def weigh(self, name: str) -> np.ndarray:
        """Check the lines, and return the words' weights: their inverse document frequencies."""
        word_lines, wordless = np.zeros(self._n_words, np.int64), 0
        for bags in self.in_order():
            np.add.at(word_lines, bags.words, 1)
            wordless += int((np.diff(bags.starts) == 0).sum())
        unlabelled = int((np.delete(self._ids.sizes, self._lines) > 1).sum())
        if self.n_lines - wordless <= min(unlabelled, wordless):
            advice = "Put each text beside its labels."
            raise DataError(f"Most lines of {name} have either labels or text. {advice}")
        if unlabelled:
            log.warning("Skipped %s line(s) with no label.", f"{unlabelled:,}")
        if wordless:
            log.warning("%s line(s) have labels but no word to learn from.", f"{wordless:,}")
        weights = (np.log((1 + self.n_lines) / (1 + word_lines)).clip(0) + 1).astype(np.float32)
        self.bagger = Bagger(weights)
        return weights

    def held_out(self, bags: Bags) -> np.ndarray:
        """Which lines calibrate the probabilities. That depends on their words, so copies stay together."""
        totals = np.append(0, np.cumsum(bags.words, dtype=np.int64))[bags.starts]
        share = min(_HELD_OUT_SHARE, _HELD_OUT_LINES / self.n_lines)
        return (np.diff(totals) + 0.5) * 0.6180339887 % 1 < share

    def _bags(self, chosen: np.ndarray) -> Bags:
        label_starts, labels = self._labels.take(chosen)
        bags = self.bagger(self._ids.take(self._lines[chosen]).values, self.word_numbers)
        return bags._replace(label_starts=label_starts, labels=labels)


class LabelTargets:
    """`Targets` on a label tree. Each child has a row."""

    def __init__(self, model: LabelModel) -> None:
        self._tree, self._priors = model.tree, np.array(model.priors)

    def sum_up(self, counts: np.ndarray) -> np.ndarray:
        return self._tree.sum_up(counts)

    def traffic(self, shares: np.ndarray) -> np.ndarray:
        return np.append(1, self.sum_up(shares))[self._tree.parents]

    def locate(self, rows: np.ndarray) -> None:
        steps, tree = np.pad(2 * rows, (0, STEP_PADDING)), self._tree
        self.branches = Branches(np.array(tree.starts), tree.parents, steps, self._priors)


class Documents(Examples):
    """The corpus's vocabulary is the model's words, followed by its labels.

    Some lines are held out to calibrate the probabilities. Their rate is multiplied by `held_out_pace`.
    """

    predictions_per_example = 1 / TICKS_PER_LINE

    def __init__(self, model: LabelModel, corpus: LabelledLines, held_out_pace: float = 1.0) -> None:
        self._model, self.corpus, self.held_out_pace = model, corpus, np.float32(held_out_pace)
        self.learnt = model.learnt
        decay = max(_DECAY, _DECAY_OF_ALL / len(model.labels))
        self.recipe = Recipe(decay=(0.0, decay), pace_powers=(_PACE_POWER, 0.0))

    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        return self.corpus.counts[: len(self.learnt)], self.corpus.counts[len(self.learnt) :]

    def margin(self) -> int:
        return 0

    def targets(self) -> LabelTargets:
        return LabelTargets(self._model)

    def worker(self, rows: Rows, hot: HotRows, input_rows: np.ndarray, targets: LabelTargets) -> Worker:
        return _LineWorker(rows, hot, input_rows, self, targets.branches)


class _LineWorker(Worker):
    ticks_per_example = TICKS_PER_LINE

    def __init__(
        self, rows: Rows, hot: HotRows, input_rows: np.ndarray, examples: Documents, tree: Branches
    ) -> None:
        super().__init__(rows, hot, input_rows)
        self._examples, self._tree = examples, tree
        self._scratch = Scratch.of(len(tree.priors), hot.shared.shape[1])

    def prepare(self, bags: Any, seed: int = 0, epoch: int = 0) -> range:
        paces = np.where(self._examples.corpus.held_out(bags), self._examples.held_out_pace, np.float32(1))
        self._learning = Learning(paces, self._examples.recipe.decay[1], _LEAST_ERROR)
        self._bags = bags._replace(words=self._input_rows.take(bags.words))
        return range(len(paces))

    def learn(self, chosen: range, rate: float = 0.0, slope: float = 0.0) -> Totals:
        batch = self._bags, self._tree, self._learning, self._scratch
        return Totals(*learn_lines(self._rows, self._hot, *batch, chosen.start, chosen.stop, rate, slope))
