"""One thread's share of the work: turn a chunk of ids into windows, then learn or measure them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from w2v_hs.engine.targets import NoiseTargets, TreeTargets
from w2v_hs.kernels.merge import HotRows, merge_hot_rows
from w2v_hs.kernels.rows import Rows
from w2v_hs.kernels.sgd import CBOW_MEAN, CBOW_SUM, SKIPGRAM, Lesson, learn
from w2v_hs.kernels.windows import (
    ALWAYS,
    LOOKAHEAD,
    SKIP_CHOICES,
    Sampler,
    Windows,
    frame_windows,
    locate_words,
)
from w2v_hs.model.tree import Tree
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.settings import Settings


class Chunk(NamedTuple):
    """ids[begin:end] are to be predicted, and the ids around them are there as context."""

    ids: np.ndarray
    origin: int  # the position of ids[0] in the corpus
    begin: int
    end: int


class Totals(NamedTuple):
    """Sums over windows. `decisions` counts logistic regressions: an untrained one loses log 2."""

    loss: float = 0.0
    predictions: int = 0
    decisions: int = 0

    @classmethod
    def sum(cls, parts: Iterable["Totals"]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def mean_loss(self) -> float | None:
        return self.loss / self.predictions if self.predictions else None


class Recipe(NamedTuple):
    """What training adds to the plain gradient step."""

    level_shares: tuple[float, ...] = ()
    """The rising share of windows that train each level of the tree from the root. Deeper ones get all."""
    decay: tuple[float, float] = (0.0, 0.0)
    """See `Lesson.decay`."""


PLAIN = Recipe()


@dataclass(frozen=True)
class Task:
    """What all workers share for one corpus."""

    sampler: Sampler
    architecture: int
    decay: tuple[float, float]
    word_rows: np.ndarray
    targets: TreeTargets | NoiseTargets
    met: np.ndarray  # set for each word that has a context

    @classmethod
    def of(
        cls,
        settings: Settings,
        counts: np.ndarray,
        tree: Tree | None,
        word_numbers: np.ndarray,
        aliases: np.ndarray,
        recipe: Recipe = PLAIN,
    ) -> Self:
        """`word_numbers` gives the word of each token id + 2, and `aliases` comes from the table."""
        word_rows, node_rows = aliases[: len(counts)], aliases[len(counts) :]
        targets = (
            NoiseTargets(counts, settings.negative, node_rows)
            if tree is None
            else TreeTargets(tree, node_rows)
        )
        cbow = CBOW_MEAN if settings.context == "mean" else CBOW_SUM
        architecture = cbow if settings.arch == "cbow" else SKIPGRAM
        sampler = make_sampler(settings, counts, word_numbers, recipe)
        return cls(sampler, architecture, recipe.decay, word_rows, targets, np.zeros(len(counts), bool))


def make_sampler(
    settings: Settings, counts: np.ndarray, word_numbers: np.ndarray, recipe: Recipe = PLAIN
) -> Sampler:
    thresholds = np.ceil(keep_probabilities(counts, settings.sample) * ALWAYS).astype(np.uint32)
    keep = np.where(word_numbers >= 0, thresholds[np.maximum(word_numbers, 0)], np.uint32(0))
    skips = np.searchsorted(recipe.level_shares, (np.arange(SKIP_CHOICES) + 0.5) / SKIP_CHOICES)
    tokens = np.stack([word_numbers.view(np.uint32), keep], axis=1)
    return Sampler(tokens, settings.window, not settings.fixed_window, skips.astype(np.int32))


class Worker:
    """Owns the buffers of one thread. After `prepare`, `lesson` holds the chunk's windows."""

    def __init__(self, rows: Rows, hot: HotRows, task: Task) -> None:
        self._rows, self._hot, self._task = rows, hot, task
        self._reserve(0)

    def prepare(self, chunk: Chunk, seed: int, epoch: int = 0) -> range:
        """Frame the chunk's windows, and return which of them to learn."""
        task, slack = self._task, self._task.sampler.window + LOOKAHEAD
        if len(self._losses) < len(chunk.ids) + slack:
            self._reserve(len(chunk.ids) + slack)
        windows, losses = Windows(*self._columns), self._losses
        first, last, count = frame_windows(*chunk, task.sampler, (seed, epoch), windows)
        self._columns[:, count : count + slack] = 0  # for the prefetcher to read
        locate_words(windows, first, last, count + slack, task.word_rows, task.met)
        noise_seed = (seed + 0x5851F42D4C957F2D * (chunk.origin + chunk.begin + 1 + (epoch << 44))) % 2**63
        keys, paths = task.targets.paths(windows.words[: last + LOOKAHEAD], noise_seed)
        self.lesson = Lesson(windows, keys, paths, task.architecture, task.sampler.window, task.decay, losses)
        return range(first, last)

    def learn(self, windows: range, first_rate: float = 0.0, last_rate: float = 0.0) -> Totals:
        """The rate moves evenly from the first to the last. At rate 0, no vector changes."""
        slope = (last_rate - first_rate) / max(1, len(windows))
        rate = first_rate - slope * windows.start
        return Totals(*learn(self._rows, self._hot, self.lesson, windows.start, windows.stop, rate, slope))

    def merge(self) -> None:
        """Publish this worker's hot rows, and take up what the others have published."""
        merge_hot_rows(self._hot, len(self._hot.homes))

    def _reserve(self, tokens: int) -> None:
        self._columns = np.empty((len(Windows._fields), tokens), np.int32)
        self._losses = np.empty(tokens, np.float32)
