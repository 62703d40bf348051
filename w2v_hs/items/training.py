"""How the training of items differs from that of words."""

from itertools import islice
from typing import Any, cast

import numpy as np

from w2v_hs.errors import log
from w2v_hs.items.model import ItemModel
from w2v_hs.kernels.layouts import RESERVED_IDS
from w2v_hs.learning import Recipe
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.trainer import Start, Trainer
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
_FEWEST_PAIRS, _ORDERED, _LEAST_BACKWARD = 1000, 0.6, 0.25


class ItemJob(WordJob):
    def fresh(self, model: Any, *others: Any) -> Start:
        start = super().fresh(model, *others)
        model.backward = self.team.gather(_backward_weight(start.corpus))[0]
        if model.backward < 1:
            log.info(f"Order matters: what precedes counts {model.backward:.0%} as much as what follows.")
        return start

    def epochs(self, settings: WordSettings, counts: np.ndarray) -> int:
        """Sparse clicks need many. Walks, which already visit each node thousands of times, need one."""
        affordable = np.clip(_MOST_EPOCHS * (_FEW_CLICKS / counts.sum()) ** 0.5, _FEWEST_EPOCHS, _MOST_EPOCHS)
        return int(np.clip(_AMPLE_VISITS * len(counts) / counts.sum(), 1, affordable))

    def update_epochs(self, settings: WordSettings, new_share: float) -> int:
        """Fewer for a little new data, which the model's own epochs would overfit."""
        return min(settings.epochs, max(_FEWEST_EPOCHS, round(new_share * settings.epochs)))

    def recipe(self, model: WordModel) -> Recipe:
        is_ample, backward = model.counts.mean() >= _AMPLE_COUNT, cast(ItemModel, model).backward
        return _RECIPES[model.settings.arch]._replace(skips_levels=is_ample, backward=backward)

    def blend(self, trainer: Trainer) -> None:
        """Items that are bought together belong together, so their contexts count as they are."""
        reach = (trainer.model.settings.window + 2) / 3  # as in the windows of training
        Blend(reach, _CONTEXT_WEIGHT).apply(trainer.model, trainer.corpus, trainer.team)


def _backward_weight(corpus: EncodedCorpus) -> float:
    """The odds that two items which stood side by side do so in the other order next time."""
    ids = np.concatenate([np.empty(0, np.int64), *islice(corpus.spool, 2)])
    first, second = ids[:-1], ids[1:]
    is_pair = (np.minimum(first, second) >= RESERVED_IDS) & (first != second)
    pairs = (np.minimum(first, second) << 32 | np.maximum(first, second))[is_pair]
    _, which, times = np.unique(pairs, return_inverse=True, return_counts=True)
    rising, times = np.bincount(which, (first < second)[is_pair])[times > 1], times[times > 1]
    if times.sum() < _FEWEST_PAIRS:
        return 1.0
    same = 1 - float((2 * rising * (times - rising) / (times - 1)).sum() / times.sum())
    return 1.0 if same < _ORDERED else max(_LEAST_BACKWARD, (1 - same) / same)
