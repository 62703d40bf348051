"""Skip-gram and CBOW: each word is a target, and the words around it on its line are the inputs.

Queries ask these classes how a context is pooled, so Numba is imported only to frame a chunk.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from w2v_hs.kernels.batch import MEAN, SEPARATE, SUM, Columns
from w2v_hs.kernels.constants import NO_WORD, RESERVED_IDS
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.settings import Settings
from w2v_hs.training.examples.kinds import Examples
from w2v_hs.training.examples.recipe import PLAIN, Recipe
from w2v_hs.trees.tree import Tree

if TYPE_CHECKING:
    from w2v_hs.corpus.encoded import Chunks, EncodedCorpus
    from w2v_hs.kernels.merge import HotRows
    from w2v_hs.kernels.rows import Rows
    from w2v_hs.training.examples.framing import Sampler
    from w2v_hs.training.examples.targets import PathTargets
    from w2v_hs.training.worker import WindowWorker

_AMPLE_ITEM_COUNT = 1000  # with as many examples as walks give, skipping levels costs nothing


class Windows(Examples):
    """`counts` are the model's. With no corpus, the token ids are the words, after the reserved ids."""

    RECIPES: ClassVar[dict[str, Recipe]]
    """For each preset, and for negative sampling."""
    pooling: int
    warm_start = 0.6
    """The share of the pilot's word vectors that the epochs start from."""

    def __init__(
        self, settings: Settings, counts: np.ndarray, corpus: "EncodedCorpus | None", recipe: Recipe | None
    ) -> None:
        self._settings, self._counts, self._corpus = settings, counts, corpus
        self.recipe = recipe or self.RECIPES[settings.preset if settings.objective == "hs" else "negative"]
        if recipe is None and settings.preset == "items" and counts.mean() >= _AMPLE_ITEM_COUNT:
            self.recipe = self.recipe._replace(skips_levels=True)
        self.reach = settings.window
        self.learnt = np.zeros(len(counts), bool)

    def frame(self, chunks: "Chunks", seed: int, epoch: int, input_rows: np.ndarray, columns: Columns) -> int:
        """Fill the columns, and return how many examples there are."""
        from w2v_hs.training.examples.framing import frame_windows

        return frame_windows(*chunks, self._sampler, seed, epoch, input_rows, columns)

    def targets(self, tree: Tree | None) -> "PathTargets":
        from w2v_hs.training.examples.noise import NoiseTargets
        from w2v_hs.training.examples.targets import TreeTargets

        if tree is None:
            return NoiseTargets(self._counts, self._settings.negative)
        return TreeTargets(
            tree, self.recipe.level_shares(tree, self.uses()[1]) if self.recipe.skips_levels else ()
        )

    def worker(
        self, rows: "Rows", hot: "HotRows", input_rows: np.ndarray, targets: "PathTargets | None"
    ) -> "WindowWorker":
        from w2v_hs.training.worker import WindowWorker

        return WindowWorker(rows, hot, input_rows, self, targets)

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        """The hidden vectors of one example with these input vectors."""
        if self.pooling == SEPARATE:
            return inputs
        return inputs.sum(axis=0, keepdims=True) / (len(inputs) if self.pooling == MEAN else 1)

    def uses(self) -> tuple[np.ndarray, np.ndarray]:
        kept = (self._corpus.counts if self._corpus else self._counts) * self._keep
        return kept, kept

    def margin(self) -> int:
        """Windows count only the tokens that stay, so they reach further when few do."""
        kept_share = self.uses()[0].sum() / (self._corpus.tokens if self._corpus else self._counts.sum())
        return min(1 << 20, math.ceil((4 * self.reach + 32) / max(kept_share, 1e-6)))

    @cached_property
    def _keep(self) -> np.ndarray:
        return keep_probabilities(self._counts, self._settings.sample)

    @cached_property
    def _sampler(self) -> "Sampler":
        from w2v_hs.kernels.randomness import ALWAYS
        from w2v_hs.training.examples.framing import Sampler

        table = np.zeros((len(self._counts) + 1, 3), np.uint32)  # the last row is NO_WORD's
        table[:-1, 0] = np.arange(len(self._counts))
        table[:-1, 1] = np.ceil(self._keep * ALWAYS)
        table[:-1, 2] = np.ceil(self._keep * self.recipe.input_shares(self.uses()[0]) * ALWAYS)
        words = self._corpus.word_numbers if self._corpus else np.arange(-RESERVED_IDS, len(self._counts))
        tokens = table.take(np.maximum(words, NO_WORD), axis=0)
        return Sampler(tokens, self.reach, not self._settings.fixed_window, self.learnt)


class SkipGram(Windows):
    """Each input predicts the target by itself."""

    RECIPES: ClassVar = {
        "text": Recipe(skips_levels=True, decay=(0.0, 0.025), full_inputs=1000, pace_powers=(-0.3, -0.25)),
        "items": Recipe(decay=(0.02, 0.0), full_inputs=1000, pace_powers=(-0.2, -0.2)),
        "negative": Recipe(decay=(0.0, 0.005)),
    }
    pooling = SEPARATE

    def __init__(self, settings: Settings, *arguments: Any) -> None:
        super().__init__(settings, *arguments)
        self.predictions_per_example = settings.mean_contexts


class Cbow(Windows):
    """The inputs' mean or sum predicts the target."""

    RECIPES: ClassVar = {
        "text": Recipe(skips_levels=True, decay=(0.004, 0.012), pace_powers=(-0.3, -0.25)),
        "items": Recipe(decay=(0.004, 0.004)),
        "negative": Recipe(decay=(0.004, 0.004)),
    }
    pooling = MEAN
    predictions_per_example = 1

    def __init__(self, settings: Settings, *arguments: Any) -> None:
        super().__init__(settings, *arguments)
        if settings.context == "sum":
            self.pooling = SUM
            self.warm_start *= 2 / settings.mean_contexts  # a sum needs shorter vectors


def windows_of(
    settings: Settings,
    counts: np.ndarray,
    corpus: "EncodedCorpus | None" = None,
    recipe: Recipe | None = PLAIN,
) -> Windows:
    """A recipe of None means the one for training with these settings."""
    return (SkipGram if settings.arch == "skipgram" else Cbow)(settings, counts, corpus, recipe)
