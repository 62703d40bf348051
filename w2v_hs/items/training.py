"""How the training of items differs from that of words."""

import numpy as np

from w2v_hs.learning import Recipe
from w2v_hs.training.trainer import Trainer
from w2v_hs.words.contexts import Blend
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

    def blend(self, trainer: Trainer) -> None:
        """Items that are bought together belong together, so their contexts count as they are."""
        reach = (trainer.model.settings.window + 2) / 3  # as in the windows of training
        Blend(reach, _CONTEXT_WEIGHT).apply(trainer.model, trainer.corpus, trainer.team)
