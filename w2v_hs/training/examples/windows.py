"""Skip-gram and CBOW: each word is a target, and the words around it on its line are the inputs.

Queries ask these classes how a context is pooled, so Numba is imported only to frame a chunk.
"""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from w2v_hs.kernels.batch import MEAN, SEPARATE, SUM, Columns
from w2v_hs.kernels.constants import NO_WORD, RESERVED_IDS
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.settings import Settings
from w2v_hs.training.examples.kinds import Examples

if TYPE_CHECKING:
    from w2v_hs.corpus.encoded import Chunk, EncodedCorpus
    from w2v_hs.training.examples.framing import Sampler


class Windows(Examples):
    warm_start = 0.6
    """The share of the pilot's word vectors that the epochs start from."""

    def __init__(self, settings: Settings, counts: np.ndarray, word_numbers: np.ndarray | None) -> None:
        self._settings, self._counts, self._word_numbers = settings, counts, word_numbers
        self.reach = settings.window
        self.learnt = np.zeros(len(counts), bool)

    def frame(self, chunk: "Chunk", seed: int, epoch: int, columns: Columns) -> tuple[range, int]:
        from w2v_hs.training.examples.framing import frame_windows, mark_contexts

        first, last, count = frame_windows(*chunk, self._sampler, seed, epoch, columns)
        mark_contexts(columns, first, last, self.learnt)
        return range(first, last), count

    def traffic(self, corpus: "EncodedCorpus") -> tuple[np.ndarray, np.ndarray]:
        kept = corpus.counts * self.keep
        return kept, kept

    def margin(self, corpus: "EncodedCorpus") -> int:
        """Windows count only the tokens that stay, so they reach further when few do."""
        kept_share = (corpus.counts * self.keep).sum() / corpus.tokens
        return min(1 << 20, math.ceil((4 * self.reach + 32) / max(kept_share, 1e-6)))

    @property
    def keep(self) -> np.ndarray:
        return keep_probabilities(self._counts, self._settings.sample)

    @cached_property
    def _sampler(self) -> "Sampler":
        from w2v_hs.kernels.randomness import ALWAYS
        from w2v_hs.training.examples.framing import Sampler

        words = self._word_numbers
        if words is None:
            words = np.maximum(np.arange(-RESERVED_IDS, len(self._counts), dtype=np.int32), NO_WORD)
        thresholds = np.append(np.ceil(self.keep * ALWAYS), 0).astype(np.uint32)  # the last is NO_WORD's
        tokens = np.stack([words.view(np.uint32), thresholds[words]], axis=1)
        return Sampler(tokens, self.reach, not self._settings.fixed_window)


class SkipGram(Windows):
    """Each input predicts the target by itself."""

    pooling = SEPARATE
    decay = 0.0, 0.005

    def __init__(self, settings: Settings, counts: np.ndarray, word_numbers: np.ndarray | None) -> None:
        super().__init__(settings, counts, word_numbers)
        self.predictions_per_example = settings.mean_contexts


class Cbow(Windows):
    """The inputs' mean or sum predicts the target."""

    pooling = MEAN
    decay = 0.004, 0.004
    predictions_per_example = 1

    def __init__(self, settings: Settings, counts: np.ndarray, word_numbers: np.ndarray | None) -> None:
        super().__init__(settings, counts, word_numbers)
        if settings.context == "sum":
            self.pooling = SUM
            self.warm_start *= 2 / settings.mean_contexts  # a sum needs shorter vectors


def windows_of(settings: Settings, counts: np.ndarray, word_numbers: np.ndarray | None = None) -> Windows:
    """`word_numbers` gives each token id's word. By default, the words follow the reserved ids."""
    return (SkipGram if settings.arch == "skipgram" else Cbow)(settings, counts, word_numbers)
