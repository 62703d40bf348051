"""A classifier's examples: a line's weighted words are the inputs, and its labels are the targets."""

from typing import Any

import numpy as np

from w2v_hs.kernels.rows import HotRows, Rows
from w2v_hs.kernels.tile import STEP_PADDING
from w2v_hs.kernels.wide import TICKS_PER_LINE, Branches, Learning, Scratch, learn_lines
from w2v_hs.labels.lines import LabelledLines
from w2v_hs.labels.model import LabelModel
from w2v_hs.learning import Examples, Recipe, Totals, Worker

_PACE_POWER = -0.25
_DECAY, _DECAY_OF_ALL = 0.05, 0.4  # the fewer the labels, the sooner each overfits
_LEAST_ERROR = 0.01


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
