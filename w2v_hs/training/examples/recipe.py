"""What training adds to the plain gradient step. docs/quality.md gives the evidence."""

import math
from typing import NamedTuple

import numpy as np

from w2v_hs.trees.tree import Tree

_TUNED_EXAMPLES = 10_000_000  # in a pass. Past this, counts are scaled down, so that frequencies decide
_LEVELS_TO_HALVE = 5.0
_FULL_LEVELS = 2.3
_PLAIN_PACE_USES = 700
_TOP_PACE = 3.0


class Recipe(NamedTuple):
    """Most of it moves work from the rows that have far more examples than they need to those with few."""

    skips_levels: bool = False
    decay: tuple[float, float] = (0.0, 0.0)
    """The weight decay of an input for each use, and of a node for each prediction."""
    full_inputs: float = math.inf
    """A word with more examples than this in a pass is thinned as an input."""
    pace_powers: tuple[float, float] = (0.0, 0.0)
    """How the learning rate of an input, and of a node, follows its number of examples."""

    def level_shares(self, tree: Tree, counts: np.ndarray) -> tuple[float, ...]:
        """The share of the examples that train each of the top levels. The rest enter their path lower.

        Each node still sees a uniform sample of its examples, which leaves the probabilities calibrated.
        """
        full_from = tree.mean_length(counts) - _FULL_LEVELS
        return tuple((2.0 ** ((np.arange(max(0, full_from)) - full_from) / _LEVELS_TO_HALVE)).tolist())

    def input_shares(self, counts: np.ndarray) -> np.ndarray:
        """The share of each word's tokens that serve as inputs. P(target | input) does not depend on it."""
        return np.minimum(1, np.sqrt(self.full_inputs / _uses(counts, counts)))

    def paces(self, inputs: np.ndarray, targets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """What each row's learning rate is multiplied by, given the inputs', targets' and nodes' counts."""
        uses = _uses(inputs, targets), _uses(nodes, targets)
        paces = [(own / _PLAIN_PACE_USES) ** power for own, power in zip(uses, self.pace_powers, strict=True)]
        return np.minimum(_TOP_PACE, np.concatenate(paces))


def _uses(counts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.maximum(counts * min(1, _TUNED_EXAMPLES / targets.sum()), 1).astype(np.float32)


PLAIN = Recipe()
