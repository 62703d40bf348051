"""One thread's share of the work: turn a chunk of ids into examples, then learn or measure them."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from w2v_hs.corpus.encoded import Chunks
from w2v_hs.kernels.batch import LOOKAHEAD, Batch, Columns, Paths
from w2v_hs.kernels.merge import HotRows, merge_hot_rows
from w2v_hs.kernels.rows import Rows
from w2v_hs.kernels.sgd import learn, pool_examples
from w2v_hs.training.examples.kinds import Examples
from w2v_hs.training.examples.targets import PathTargets, Targets
from w2v_hs.training.examples.windows import Windows
from w2v_hs.training.parameters import NO_COPIES, MergePlan, Parameters
from w2v_hs.training.run import Totals

_NO_PATHS = Paths(np.empty(0, np.int64), np.empty(0, np.int32))


def make_workers(
    parameters: Parameters, examples: Examples, targets: Targets | None, plan: MergePlan = NO_COPIES
) -> list[Any]:
    """Workers of the examples' own kind. Without targets, they can frame examples but not learn them."""
    input_rows, node_rows = np.split(parameters.aliases(plan), [parameters.n_words])
    if targets:
        targets.locate(node_rows)
    return [
        examples.worker(*parameters.view(number, plan), input_rows, targets)
        for number in range(parameters.n_workers)
    ]


class Worker(ABC):
    """Owns the buffers of one thread, and its copies of the busiest rows."""

    ticks_per_example = 1
    """How far an example moves the clock by which those rows are merged."""

    def __init__(self, rows: Rows, hot: HotRows, input_rows: np.ndarray) -> None:
        self._rows, self._hot, self._input_rows = rows, hot, input_rows

    @abstractmethod
    def prepare(self, chunks: Chunks, seed: int = 0, epoch: int = 0) -> range:
        """Frame the chunks, and return the numbers of their examples."""

    @abstractmethod
    def learn(self, chosen: range, rate: float = 0.0, slope: float = 0.0) -> Totals:
        """Example i is learnt at rate + slope * i. At rate 0, no vector changes."""

    def merge(self) -> None:
        """Publish this worker's hot rows, and take up what the others have published."""
        merge_hot_rows(self._hot, len(self._hot.homes))


class WindowWorker(Worker):
    """After `prepare`, `batch` holds the examples."""

    def __init__(
        self, rows: Rows, hot: HotRows, input_rows: np.ndarray, examples: Windows, targets: PathTargets | None
    ) -> None:
        super().__init__(rows, hot, input_rows)
        self._examples, self._targets = examples, targets
        self._reserve(0)

    def prepare(self, chunks: Chunks, seed: int = 0, epoch: int = 0) -> range:
        examples = self._examples
        if len(self._losses) < (size := len(chunks.ids) + examples.reach + LOOKAHEAD + 1):
            self._reserve(size + size // 16)
        count = examples.frame(chunks, seed, epoch, self._input_rows, self._columns)
        keys, paths = self._columns.targets[: count + LOOKAHEAD], _NO_PATHS
        if self._targets:
            noise_seed = seed + 0x5851F42D4C957F2D * (chunks.bounds.item(4) + 1 + (epoch << 44))
            keys, paths = self._targets.paths(keys, noise_seed % 2**63)
        self.batch = Batch(
            self._columns, keys, paths, examples.pooling, examples.reach, examples.recipe.decay, self._losses
        )
        return range(count)

    def learn(self, chosen: range, rate: float = 0.0, slope: float = 0.0) -> Totals:
        return Totals(*learn(self._rows, self._hot, self.batch, chosen.start, chosen.stop, rate, slope))

    def pool(self, chosen: np.ndarray) -> np.ndarray:
        """The pooled inputs of these examples, as padded rows."""
        hidden = np.empty((len(chosen), self._hot.shared.shape[1]), np.float32)
        pool_examples(self._rows, self.batch, chosen, hidden)
        return hidden

    def _reserve(self, tokens: int) -> None:
        self._columns = Columns(*np.empty((len(Columns._fields), tokens), np.int32))
        self._losses = np.empty(tokens, np.float32)
