"""Comparing two models."""

import logging
from collections.abc import Iterable
from typing import Any

from w2v_hs.api.loading import as_model
from w2v_hs.api.model import Model
from w2v_hs.errors import SettingsError
from w2v_hs.matrices import product
from w2v_hs.model.vectors import Vectors, Word, words_of
from w2v_hs.settings import MOVED_WORDS, StrPath, check_number
from w2v_hs.similarity.comparison import Comparison
from w2v_hs.storage.exports import Outputs, parse_outputs
from w2v_hs.storage.streams import paths_among

_log = logging.getLogger(__name__)


def compare(
    a: StrPath | Model,
    b: StrPath | Model,
    words: Iterable[Word] = (),
    k: int | None = MOVED_WORDS,
    *,
    summary: bool = False,
    output: Outputs = None,
    format: str | None = None,
) -> list[Any]:
    """The `k` words that moved most from `a` to `b`, or all if `k` is None, or else the `words` given.

    Each is (word, shift, overlap, neighbours_a, neighbours_b). With `summary`, the rows are instead
    (ranks, words, similarity, overlap) for each band of frequency. `output` gets `b` in `a`'s space.
    """
    outputs, named = parse_outputs(output, format), list(words_of(words))
    if summary and named:
        raise SettingsError("Give either words or --summary.")
    for target in outputs:
        target.check(paths_among(a, b))
    first, second = (as_model(model)._vectors for model in (a, b))
    for word in named:
        first.index.require(word)
        second.index.require(word)
    comparison = Comparison(first, second)
    for target in outputs:
        target.write(Vectors(second.index, product(second.matrix, comparison.rotation)))
    if summary:
        return list(comparison.by_band())
    if named:
        return list(comparison.shifts(comparison.index.require_all(named)))
    if _log.isEnabledFor(logging.INFO):
        bands = ", ".join(f"{band.overlap:.0%} at ranks {band.ranks}" for band in comparison.by_band())
        _log.info(
            "The %s shared words keep these shares of their neighbours: %s.",
            f"{len(comparison.index):,}",
            bands,
        )
    return list(
        comparison.shifts(comparison.most_moved(len(comparison.index) if k is None else check_number("k", k)))
    )
