"""What training and scoring share: one matrix of all the rows, and workers that run examples through it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from w2v_hs.kernels.rows import HotRows, Rows, aligned_zeros, merge_hot_rows
from w2v_hs.model.trained import Trained
from w2v_hs.trees.tree import Tree

_TUNED_EXAMPLES = 10_000_000  # in a pass. Past this, counts are scaled down, so that frequencies decide
_LEVELS_TO_HALVE = 5.0
_FULL_LEVELS = 2.3
_PLAIN_PACE_USES = 700
_TOP_PACE = 3.0


class MergePlan(NamedTuple):
    """Which rows are copied, busiest first, and how each is merged: see `HotRows`."""

    rows: np.ndarray = np.empty(0, np.int32)
    periods: np.ndarray = np.empty(0, np.int64)
    saturation: np.ndarray = np.empty(0, np.float32)


NO_COPIES = MergePlan()


class Parameters:
    """Word rows, node rows, a spare one, and then for each worker its hot rows and their snapshots.

    Rows are padded with zeros to whole SIMD vectors.
    """

    def __init__(self, n_words: int, n_nodes: int, dim: int, n_workers: int, max_hot: int = 0) -> None:
        self.n_words, self.shared, self.n_workers = n_words, n_words + n_nodes, n_workers
        self.max_hot = min(max_hot, self.shared) if n_workers > 1 else 0
        self._merges = np.zeros(self.max_hot, np.int64)
        self.paces = np.ones(self.shared + self.max_hot, np.float32)
        self._stride = 2 * self.max_hot
        self.matrix = aligned_zeros(self.shared + 1 + n_workers * self._stride, dim, n_workers)
        self.vectors = self.matrix[: self.shared, :dim]
        self.word_vectors = self.vectors[:n_words]
        self.node_vectors = self.vectors[n_words:]

    def load(self, model: Trained) -> None:
        self.word_vectors[:], self.node_vectors[:] = model.word_vectors, model.node_vectors

    def aliases(self, plan: MergePlan) -> np.ndarray:
        """The number by which workers know each shared row: its own, or that of their private copy."""
        aliases = np.arange(self.shared, dtype=np.int32)
        aliases[plan.rows] = self.shared + np.arange(len(plan.rows))
        return aliases

    def view(self, worker: int, plan: MergePlan) -> tuple[Rows, HotRows]:
        """A worker's rows, with fresh copies of the hot ones."""
        shift = 1 + worker * self._stride
        copies = self.matrix[self.shared + shift :][: 2 * len(plan.rows)]
        private, snapshot = np.split(copies, 2)
        private[:] = snapshot[:] = self.matrix[plan.rows]
        merges = self._merges[: len(plan.rows)]
        clock = np.zeros(32, np.int64)[16:17]  # alone in its cache line
        hot = HotRows(self.matrix, *plan, private, snapshot, merges, merges.copy(), clock)
        records = self.matrix.view([("row", np.float32, self.matrix.shape[1:])]).ravel()
        return Rows(records, self.shared, shift, self.paces), hot


class Recipe(NamedTuple):
    """Most of it moves work from the rows that have far more examples than they need to those with few."""

    skips_levels: bool = False
    decay: tuple[float, float] = (0.0, 0.0)
    """The weight decay of an input for each use, and of a node for each prediction."""
    full_inputs: float = math.inf  # a word with more examples than this in a pass is thinned as an input
    pace_powers: tuple[float, float] = (0.0, 0.0)
    """How the learning rate of an input, and of a node, follows its number of examples."""
    pace_factors: tuple[float, float] = (1.0, 1.0)
    backward: float = 1.0  # how much predicting what came before counts, where what follows has 1

    def at_scale(self, scale: float) -> Self:
        """The same steps, for inputs that are so many times as long and nodes that are as much shorter."""
        square, (input_decay, node_decay) = scale * scale, self.decay
        decay = input_decay / square, node_decay * square
        return self._replace(decay=decay, pace_factors=(square, 1 / square))

    def level_shares(self, tree: Tree, counts: np.ndarray) -> tuple[float, ...]:
        """The share of the examples that train each of the top levels. The rest enter their path lower.

        Each node still sees a uniform sample of its examples, which leaves the probabilities calibrated.
        """
        full_from = tree.mean_length(counts) - _FULL_LEVELS if self.skips_levels else 0
        return tuple((2.0 ** ((np.arange(max(0, full_from)) - full_from) / _LEVELS_TO_HALVE)).tolist())

    def input_shares(self, counts: np.ndarray) -> np.ndarray:
        """The share of each word's tokens that serve as inputs. P(target | input) does not depend on it."""
        return np.minimum(1, np.sqrt(self.full_inputs / _uses(counts, counts)))

    def paces(self, inputs: np.ndarray, targets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """What each row's learning rate is multiplied by, given the inputs', targets' and nodes' counts."""
        uses = _uses(inputs, targets) / _PLAIN_PACE_USES, _uses(nodes, targets) / _PLAIN_PACE_USES
        kinds = zip(uses, self.pace_powers, self.pace_factors, strict=True)
        return np.concatenate([factor * np.minimum(_TOP_PACE, own**power) for own, power, factor in kinds])


PLAIN = Recipe()


def _uses(counts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.maximum(counts * min(1, _TUNED_EXAMPLES / targets.sum()), 1).astype(np.float32)


class Totals(NamedTuple):
    """Sums over examples. `decisions` counts logistic regressions: an untrained one loses log 2."""

    loss: float = 0.0
    predictions: int = 0
    decisions: int = 0

    @classmethod
    def sum(cls, parts: Iterable[Totals]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def mean_loss(self) -> float | None:
        return self.loss / self.predictions if self.predictions else None


class Examples(ABC):
    """A way to read a corpus as (inputs, target) pairs. Inputs and targets need not be one vocabulary."""

    recipe: Recipe
    predictions_per_example: float
    learnt: np.ndarray  # for each input, whether it has been in an example
    kernel: Callable[..., tuple[float, int, int]]  # which learns a batch, as `sgd.learn` does
    ticks_per_example = 1  # how far an example moves the clock by which private rows are merged
    margin = 0  # how many tokens a chunk needs on either side, so that its examples are whole

    @abstractmethod
    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        """How many examples of one pass, before any thinning, will have each input and each target."""

    @abstractmethod
    def node_uses(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given each target's examples: how many each node is on the right way for, and how many write it."""

    @abstractmethod
    def locate(self, node_rows: np.ndarray) -> Any:
        """What `frame` needs to find a target's nodes, given each node's row number."""

    @abstractmethod
    def frame(self, worker: Worker, chunks: Any, seed: int, epoch: int) -> tuple[Any, int]:
        """The chunks as a batch for the kernel, and how many examples it has."""

    def workers(self, parameters: Parameters, plan: MergePlan = NO_COPIES) -> list[Worker]:
        input_rows, node_rows = np.split(parameters.aliases(plan), [parameters.n_words])
        numbers, nodes = range(parameters.n_workers), self.locate(node_rows)
        return [Worker(self, *parameters.view(number, plan), input_rows, nodes) for number in numbers]


@dataclass
class Worker:
    """One thread's copies of the busiest rows, and the `batch` of examples that it is on."""

    examples: Examples
    rows: Rows
    hot: HotRows
    input_rows: np.ndarray
    nodes: Any

    def prepare(self, chunks: Any, seed: int = 0, epoch: int = 0) -> range:
        """Frame the chunks, and return the numbers of their examples."""
        self.batch, count = self.examples.frame(self, chunks, seed, epoch)
        return range(count)

    def learn(self, chosen: range, rate: float = 0.0, slope: float = 0.0) -> Totals:
        """Example i is learnt at rate + slope * i. At rate 0, no vector changes."""
        kernel = self.examples.kernel
        return Totals(*kernel(self.rows, self.hot, self.batch, chosen.start, chosen.stop, rate, slope))

    def merge(self) -> None:
        """Publish this worker's hot rows, and take up what the others have published."""
        merge_hot_rows(self.hot, len(self.hot.homes))
