"""What the trainer needs to know about a kind of example."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from w2v_hs.kernels.batch import MEAN, SEPARATE, Columns
from w2v_hs.training.examples.recipe import Recipe

if TYPE_CHECKING:
    from w2v_hs.corpus.encoded import Chunks


class Examples(ABC):
    """A way to read a corpus as (inputs, target) pairs. Inputs and targets need not be one vocabulary."""

    pooling: int
    recipe: Recipe
    reach: int
    """How many examples later the inputs that one uses may have been brought."""
    predictions_per_example: float
    learnt: np.ndarray
    """For each input, whether it has been in an example. `frame` sets it."""

    @abstractmethod
    def frame(self, chunks: "Chunks", seed: int, epoch: int, input_rows: np.ndarray, columns: Columns) -> int:
        """Fill the columns, and return how many examples there are."""

    @abstractmethod
    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        """How many examples of one pass, before any thinning, will have each input and each target."""

    @abstractmethod
    def margin(self) -> int:
        """How many tokens a chunk needs on either side, so that its examples are whole."""

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        """The hidden vectors of one example with these input vectors."""
        if self.pooling == SEPARATE:
            return inputs
        return inputs.sum(axis=0, keepdims=True) / (len(inputs) if self.pooling == MEAN else 1)
