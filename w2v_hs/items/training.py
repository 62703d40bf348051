"""How the training of items differs from that of words."""

import numpy as np

from w2v_hs.learning import Recipe
from w2v_hs.matrices import inverse_norms, unit
from w2v_hs.training.trainer import Step, Trainer
from w2v_hs.words.contexts import context_sums
from w2v_hs.words.model import WordModel
from w2v_hs.words.settings import WordSettings
from w2v_hs.words.training import WordJob

_RECIPES = {
    "skipgram": Recipe(decay=(0.02, 0.0), full_inputs=1000, pace_powers=(-0.2, -0.2)),
    "cbow": Recipe(decay=(0.004, 0.004)),
}
_AMPLE_COUNT = 1000  # with as many examples as walks give, skipping levels costs nothing
_FEWEST_EPOCHS, _MOST_EPOCHS, _FEW_CLICKS = 4, 35, 2_000_000
_AMPLE_VISITS = 3000  # to an average item, over all the epochs
_CONTEXT_WEIGHT = 2.0


class ItemJob(WordJob):
    def epochs(self, settings: WordSettings, counts: np.ndarray) -> int:
        """Sparse clicks need many. Walks, which already visit each node thousands of times, need one."""
        affordable = np.clip(_MOST_EPOCHS * (_FEW_CLICKS / counts.sum()) ** 0.5, _FEWEST_EPOCHS, _MOST_EPOCHS)
        return int(np.clip(_AMPLE_VISITS * len(counts) / counts.sum(), 1, affordable))

    def update_epochs(self, settings: WordSettings, new_share: float) -> int:
        """Fewer for a little new data, which the model's own epochs would overfit."""
        return min(settings.epochs, max(_FEWEST_EPOCHS, round(new_share * settings.epochs)))

    def recipe(self, model: WordModel) -> Recipe:
        return _RECIPES[model.settings.arch]._replace(skips_levels=model.counts.mean() >= _AMPLE_COUNT)

    def blending(self, model: WordModel) -> list[Step]:
        return [Step("blending", _blend)]


def _blend(trainer: Trainer) -> None:
    """Make the vectors that users query lean on those around them. The tree keeps the plain ones.

    Training brings together the items that have the same company. This adds those that keep each other's.
    """
    model: WordModel = trainer.model
    blended = unit(plain := model.word_vectors)
    around = context_sums(blended, model, trainer.corpus, trainer.team)
    around *= _CONTEXT_WEIGHT * inverse_norms(around)[:, None]
    blended += around
    blended *= (inverse_norms(blended) * np.sqrt(np.vecdot(plain, plain)))[:, None]
    if (old := model.blended_vectors) is not None:  # an update sees only the new contexts
        blended = old + (blended - old) * (trainer.corpus.counts / model.counts).astype(np.float32)[:, None]
    model.blended_vectors = blended
