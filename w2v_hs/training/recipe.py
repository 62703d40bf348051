"""What training adds to the plain gradient step. docs/quality.md gives the evidence."""

import numpy as np

from w2v_hs.engine.worker import Recipe
from w2v_hs.model.tree import Tree
from w2v_hs.settings import Settings
from w2v_hs.training.schedule import Stage

_WARM_START = 0.6
_LEVELS_TO_HALVE = 5.0
_FULL_LEVELS = 2.3
_DECAY = {"skipgram": (0.0, 0.005), "cbow": (0.004, 0.004)}


def recipe_for(stage: Stage, kept: np.ndarray, tree: Tree | None) -> Recipe:
    """Every path passes through the top of the tree, which so gets far more examples than it needs.

    So most windows enter their path below the root. Each node still sees a uniform sample of its
    examples, which leaves the probabilities calibrated, and word vectors attend more to fine distinctions.
    """
    decay = _DECAY[stage.settings.arch] if stage.epoch else (0.0, 0.0)
    if tree is None:
        return Recipe((), decay)
    full_from = tree.mean_length(kept) - _FULL_LEVELS
    shares = 2.0 ** ((np.arange(max(0, full_from)) - full_from) / _LEVELS_TO_HALVE)
    return Recipe(tuple(shares.tolist()), decay)


def warm_start(settings: Settings) -> float:
    """The share of the pilot's word vectors that the epochs start from. A sum needs shorter ones."""
    return _WARM_START * (1 if settings.context == "mean" else 2 / settings.mean_contexts)
