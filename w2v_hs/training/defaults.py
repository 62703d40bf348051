"""The epochs and the subsampling that suit a corpus, for a user who has not chosen them."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from w2v_hs.settings import Settings, flag

_log = logging.getLogger(__name__)
_FEWEST_EPOCHS = {"skipgram": 4, "cbow": 3}
_MOST_EPOCHS = 16
_AMPLE_TOKENS = 16_000_000
_SAFE_COUNT = 20  # subsampling leaves a word alone up to 2.6 times this count
_FEW_TOKENS = 100_000


def suited(settings: Settings, counts: np.ndarray, given: Collection[str]) -> Settings:
    """The settings for a corpus with these word counts. Those that were `given` stay."""
    tokens, fewest = int(counts.sum()), _FEWEST_EPOCHS[settings.arch]
    chosen: dict[str, Any] = {
        # A corpus of a quarter the size gets twice the epochs, up to where more would only overfit.
        "epochs": int(np.clip(fewest * (_AMPLE_TOKENS / tokens) ** 0.5, fewest, _MOST_EPOCHS)),
        # Never so low as to thin out a word of the mean frequency, or one with few tokens.
        "sample": float(f"{min(1, max(Settings.sample, 1 / len(counts), _SAFE_COUNT / tokens)):.2g}"),
    }
    if chosen := {name: value for name, value in chosen.items() if name not in given}:
        options = " ".join(f"{flag(name)} {value:g}" for name, value in chosen.items())
        _log.info("Chose %s for %s tokens.", options, f"{tokens:,}")
    if tokens < _FEW_TOKENS:
        _log.info("This text is too small for good vectors, which take a million tokens or more.")
    return replace(settings, **chosen)
