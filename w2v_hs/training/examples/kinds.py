"""What the trainer needs to know about a kind of example."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from w2v_hs.kernels.batch import MEAN, SEPARATE, Columns

if TYPE_CHECKING:
    from w2v_hs.corpus.encoded import Chunk, EncodedCorpus


class Examples(ABC):
    """A way to read a corpus as (inputs, target) pairs. Inputs and targets need not be one vocabulary."""

    pooling: int
    decay: tuple[float, float]
    """The weight decay of an input for each use, and of a node for each prediction."""
    reach: int
    """How far past its gap an example's inputs can lie."""
    predictions_per_example: float
    learnt: np.ndarray
    """For each input, whether it has been in an example. `frame` sets it."""

    @abstractmethod
    def frame(self, chunk: "Chunk", seed: int, epoch: int, columns: Columns) -> tuple[range, int]:
        """Fill the columns. Returns which examples to learn, and how many entries were filled."""

    @abstractmethod
    def traffic(self, corpus: "EncodedCorpus") -> tuple[np.ndarray, np.ndarray]:
        """How many examples of one pass will write each input, and how many will have each target."""

    @abstractmethod
    def margin(self, corpus: "EncodedCorpus") -> int:
        """How many tokens a chunk needs on either side, so that its examples are whole."""

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        """The hidden vectors of one example with these input vectors."""
        if self.pooling == SEPARATE:
            return inputs
        return inputs.sum(axis=0, keepdims=True) / (len(inputs) if self.pooling == MEAN else 1)
