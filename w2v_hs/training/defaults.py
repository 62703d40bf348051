"""The epochs and the subsampling that suit a corpus, for a user who has not chosen them."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from w2v_hs.settings import Settings, flag
from w2v_hs.trees.label_tree import FLAT_LABELS

_log = logging.getLogger(__name__)
_FEWEST_EPOCHS = {"skipgram": 4, "cbow": 3}
_FEWEST_WITHOUT_PILOT, _MOST_EPOCHS = 5, 16
_AMPLE_TOKENS = 16_000_000
_SAFE_COUNT = 20  # subsampling leaves a word alone up to 2.6 times this count
_FEW_TOKENS = 100_000
_MOST_ITEM_EPOCHS, _FEW_CLICKS = 35, 2_000_000
_FEWEST_LABEL_EPOCHS, _MOST_LABEL_EPOCHS, _FEW_LINES = 3, 12, 8000
_RATE_BY_EPOCHS, _LABEL_RATES = 0.4, (0.05, 0.1)
_AMPLE_VISITS = 3000  # to an average item, over all the epochs


def suited(settings: Settings, counts: np.ndarray, given: Collection[str]) -> Settings:
    """The settings for a corpus with these word counts. Those that were `given` stay."""
    tokens = int(counts.sum())
    chosen: dict[str, Any] = {
        "epochs": _item_epochs(tokens, len(counts))
        if settings.preset == "items"
        else _text_epochs(tokens, settings),
        # Never so low as to thin out a word of the mean frequency, or one with few tokens.
        "sample": float(f"{min(1, max(Settings.sample, 1 / len(counts), _SAFE_COUNT / tokens)):.2g}"),
    }
    settings = _with_chosen(settings, chosen, given, f"{tokens:,} tokens")
    if tokens < _FEW_TOKENS and settings.preset == "text":
        _log.info("This text is too small for good vectors, which take a million tokens or more.")
    return settings


def update_epochs(settings: Settings, new_counts: np.ndarray, counts: np.ndarray) -> int:
    """The model's own, but fewer for a little new item data, which so many would overfit."""
    share = new_counts.sum() / counts.sum() if settings.preset == "items" else 1
    return min(settings.epochs, max(_FEWEST_EPOCHS["skipgram"], round(share * settings.epochs)))


def _text_epochs(tokens: int, settings: Settings) -> int:
    """A corpus of a quarter the size gets nearly three times the epochs, up to where more would overfit."""
    fewest = _FEWEST_EPOCHS[settings.arch] if settings.has_pilot else _FEWEST_WITHOUT_PILOT
    return int(np.clip(fewest * (_AMPLE_TOKENS / tokens) ** 0.75, fewest, _MOST_EPOCHS))


def _item_epochs(tokens: int, items: int) -> int:
    """Sparse clicks need many. Walks, which already visit each node thousands of times, need one."""
    affordable = np.clip(
        _MOST_ITEM_EPOCHS * (_FEW_CLICKS / tokens) ** 0.5, _FEWEST_EPOCHS["skipgram"], _MOST_ITEM_EPOCHS
    )
    return int(np.clip(_AMPLE_VISITS * items / tokens, 1, affordable))


def _with_chosen(settings: Settings, chosen: dict[str, Any], given: Collection[str], reason: str) -> Settings:
    if chosen := {name: value for name, value in chosen.items() if name not in given}:
        _log.info(
            "Chose %s for %s.", " ".join(f"{flag(name)} {value:g}" for name, value in chosen.items()), reason
        )
    return replace(settings, **chosen)


def suited_to_labels(settings: Settings, lines: int, n_labels: int, given: Collection[str]) -> Settings:
    """The same for a classifier."""
    epochs = np.clip(
        _MOST_LABEL_EPOCHS * (_FEW_LINES / lines) ** 0.4, _FEWEST_LABEL_EPOCHS, _MOST_LABEL_EPOCHS
    )
    rate = np.clip(_RATE_BY_EPOCHS / (settings.epochs if "epochs" in given else int(epochs)), *_LABEL_RATES)
    chosen = {
        "dim": 256 if n_labels > FLAT_LABELS else 128,
        "epochs": int(epochs),
        "learning_rate": round(rate, 3),
    }
    return _with_chosen(settings, chosen, given, f"{lines:,} lines and {n_labels:,} labels")
