"""Adding scored windows up: by line, or by the frequency band of the predicted word."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from w2v_hs.probability.distribution import Distribution, Predictor

if TYPE_CHECKING:
    from w2v_hs.probability.scoring import Scored

CONTEXTS_PER_STRETCH = 4096


class LineScore(NamedTuple):
    line: int
    """From 1, counting on through all the files."""
    log_probability: float | None
    """The sum over the line's predictions, or None if it has none."""
    predictions: int
    unknown: int


class Band(NamedTuple):
    """Predictions of the words in a range of frequency ranks, or of "all"."""

    ranks: str
    predictions: int
    loss: float | None
    perplexity: float | None
    observed: float | None
    """The share of predictions whose word is in the band."""
    predicted: float | None
    """The probability that the model gives the band, estimated by sampling."""
    unknown: int | None = None


def by_line(stretches: Iterable["Scored"]) -> Iterator[LineScore]:
    unfinished = np.zeros(3)
    for scored in stretches:
        ends = scored.words < 0
        lines: np.ndarray = np.cumsum(ends) - ends
        n_lines = int(ends.sum())
        columns = scored.log_probability, scored.predictions, scored.unknown
        sums = np.array([np.bincount(lines, column, n_lines + 1) for column in columns], float)
        sums[:, 0] += unfinished
        unfinished, counts = sums[:, -1], sums[1:, :-1].astype(np.int64)
        totals = np.where(counts[0] > 0, sums[0, :-1], None)  # type: ignore[call-overload]
        yield from map(LineScore, scored.lines, totals.tolist(), *counts.tolist())


def by_band(stretches: Iterable["Scored"], predictor: Predictor, raw: bool) -> list[Band]:
    """Ranks 1-10, 11-100 and so on, then all together."""
    n_words, generator = predictor.tree.n_words, np.random.default_rng(0)
    tops = [*(10**power for power in range(1, len(str(n_words - 1)))), n_words]
    bands = np.searchsorted(tops, np.arange(n_words), side="right")
    (losses, observed, predicted), unknown = np.zeros((3, len(tops))), 0
    for scored in stretches:
        own = bands[scored.words]  # line ends land anywhere, with no weight
        losses -= np.bincount(own, scored.log_probability, len(tops))
        observed += np.bincount(own, scored.predictions, len(tops))
        unknown += int(scored.unknown.sum())
        for start in range(0, len(scored.contexts), predictor.correction.block):
            hidden = scored.contexts[start : start + predictor.correction.block]
            drawn = Distribution(predictor, hidden, raw).draw(np.arange(len(hidden)), generator)
            predicted += (
                np.bincount(bands[drawn], minlength=len(tops))
                * scored.predictions.sum()
                / len(scored.contexts)
            )
    names = [f"{low + 1}-{high}" for low, high in zip([0, *tops], tops, strict=False)]
    total = observed.sum()
    rows = [_band(*row, total) for row in zip(names, losses, observed, predicted, strict=True)]
    return [*rows, _band("all", losses.sum(), total, total, total)._replace(unknown=unknown)]


def _band(name: str, loss: float, observed: float, predicted: float, total: float) -> Band:
    mean = (float(loss / observed), float(np.exp(min(loss / observed, 700)))) if observed else (None, None)
    shares = (float(observed / total), float(predicted / total)) if total else (None, None)
    return Band(name, int(observed), *mean, *shares)
