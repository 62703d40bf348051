"""A classifier's examples: lines as bags of weighted words, whose targets are their labels."""

import math
import zlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.kernels.helpers import Ragged
from w2v_hs.kernels.layouts import LINE_END, Bags
from w2v_hs.kernels.wide import TICKS_PER_LINE, Branches, Lines, Scratch, learn_lines
from w2v_hs.labels.features import Bagger, Features
from w2v_hs.labels.model import LabelModel
from w2v_hs.learning import Examples, Recipe, Worker
from w2v_hs.text.lexicon import Lexicon
from w2v_hs.text.spool import EncodedCorpus

_LINES_AT_ONCE = 1 << 12
_HELD_OUT_SHARE, _HELD_OUT_LINES = 0.1, 1500
_PACE_POWER = -0.25
_DECAY, _DECAY_OF_ALL = 0.05, 0.4  # the fewer the labels, the sooner each overfits
_LEAST_ERROR = 0.01


class LabelledLines(EncodedCorpus):
    """Each chunk takes its lines from all over the corpus, so a file that is sorted by label does no harm.

    `counts` are those of the words and then of the labels. A line with no label is left out.
    """

    def __init__(self, text: EncodedCorpus, lexicon: Lexicon, pairs: np.ndarray, mentions: np.ndarray):
        """`pairs` are line << 32 | label, sorted."""
        ends, done = [np.zeros(1, np.int64)], 0
        for ids in text.spool:
            ends.append(done + 1 + np.flatnonzero(ids == LINE_END))
            done += len(ids)
        self._ids = Ragged(np.concatenate(ends), text.spool.mapped())
        self._lexicon = lexicon
        self._lines, sizes = np.unique(pairs >> 32, return_counts=True)
        self._labels, self.n_lines = Ragged.of_sizes(sizes, pairs.astype(np.int32)), len(sizes)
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

    def use(self, features: Features) -> Self:
        """Say how lines become bags. This comes before any are read."""
        self._bagger = Bagger(features, self._lexicon, self.word_numbers)
        return self

    def count_lines(self, name: str) -> np.ndarray:
        """Check the lines, and return how many of them have each row."""
        row_lines, wordless = np.zeros(len(self._bagger.features.rarities), np.int32), 0
        for bags in self.in_order():
            np.add.at(row_lines, bags.words, np.int32(1))
            wordless += int((np.diff(bags.starts) == 0).sum())
        unlabelled = int((np.delete(self._ids.sizes, self._lines) > 1).sum())
        if self.n_lines - wordless <= min(unlabelled, wordless):
            raise DataError(f"Most lines of {name} have either labels or text. Put each text by its labels.")
        if unlabelled:
            log.warning("Skipped %s line(s) with no label.", f"{unlabelled:,}")
        if wordless:
            log.warning("%s line(s) have labels but no word to learn from.", f"{wordless:,}")
        return row_lines

    def held_out(self, bags: Bags) -> np.ndarray:
        """Which lines calibrate the probabilities. That depends on their words, so copies stay together."""
        totals = np.append(0, np.cumsum(bags.words, dtype=np.int64))[bags.starts]
        share = min(_HELD_OUT_SHARE, _HELD_OUT_LINES / self.n_lines)
        return (np.diff(totals) + 0.5) * 0.6180339887 % 1 < share

    def held_out_bags(self) -> Bags:
        return self._bags(np.flatnonzero(np.concatenate(list(map(self.held_out, self.in_order())))))

    def _bags(self, chosen: np.ndarray) -> Bags:
        label_starts, labels = self._labels.take(chosen)
        bags = self._bagger(self._ids.take(self._lines[chosen]).values)
        return bags._replace(label_starts=label_starts, labels=labels)


class Documents(Examples):
    """The corpus's vocabulary is the model's words, followed by its labels.

    Some lines are held out to calibrate the probabilities. Their rate is multiplied by `held_out_pace`.
    """

    predictions_per_example, ticks_per_example = 1 / TICKS_PER_LINE, TICKS_PER_LINE

    def __init__(self, model: LabelModel, corpus: LabelledLines, held_out_pace: float = 1.0) -> None:
        self._model, self.corpus, self.held_out_pace = model, corpus, np.float32(held_out_pace)
        self.learnt, self.kernel = model.learnt, learn_lines
        decay = max(_DECAY, _DECAY_OF_ALL / len(model.labels))
        self.recipe = Recipe(decay=(0.0, decay), pace_powers=(_PACE_POWER, 0.0))

    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        words, labels = np.split(self.corpus.counts, [len(self.learnt)])
        ngrams = self.corpus.n_lines * np.exp(1 - self._model.word_weights[len(words) :])  # from their rarity
        return np.append(words, ngrams), labels

    def node_uses(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reached = self._model.tree.sum_up(counts)
        return reached, np.append(counts.sum(), reached)[self._model.tree.parents]

    def locate(self, node_rows: np.ndarray) -> Branches:
        return Branches.of(self._model.tree, self._model.priors, node_rows)

    def frame(self, worker: Worker, bags: Bags, seed: int, epoch: int) -> tuple[Lines, int]:
        paces = np.where(self.corpus.held_out(bags), self.held_out_pace, np.float32(1))
        bags = bags._replace(words=worker.input_rows.take(bags.words))
        scratch = Scratch.of(len(self._model.priors), self._model.settings.dim)
        return Lines(bags, worker.nodes, scratch, paces, self.recipe.decay[1], _LEAST_ERROR), len(paces)
