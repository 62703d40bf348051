"""What the trainer needs to know about a kind of example."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from w2v_hs.training.examples.recipe import Recipe
from w2v_hs.trees.tree import Tree

if TYPE_CHECKING:
    from w2v_hs.kernels.merge import HotRows
    from w2v_hs.kernels.rows import Rows
    from w2v_hs.training.examples.targets import Targets
    from w2v_hs.training.worker import Worker


class Examples(ABC):
    """A way to read a corpus as (inputs, target) pairs. Inputs and targets need not be one vocabulary."""

    recipe: Recipe
    predictions_per_example: float
    learnt: np.ndarray
    """For each input, whether it has been in an example."""

    @abstractmethod
    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        """How many examples of one pass, before any thinning, will have each input and each target."""

    @abstractmethod
    def margin(self) -> int:
        """How many tokens a chunk needs on either side, so that its examples are whole."""

    @abstractmethod
    def targets(self, tree: Tree | None) -> "Targets":
        """How the targets are predicted."""

    @abstractmethod
    def worker(self, rows: "Rows", hot: "HotRows", input_rows: np.ndarray, targets: Any) -> "Worker":
        """One thread's means to frame and learn these examples."""
