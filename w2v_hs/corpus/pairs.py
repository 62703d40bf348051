"""Counting pairs of tokens, each packed into one int64."""

from collections import defaultdict

import numpy as np

_BATCH_PAIRS = 1 << 24


class PairCounts:
    """Pairs are sorted in batches, which is several times faster than hashing them.

    A batch is at least as large as the table that it is merged into, so the time stays linear.
    """

    def __init__(self) -> None:
        self._pairs, self._totals = np.empty(0, np.int64), np.empty(0, np.int64)
        self._waiting: dict[int, list[np.ndarray]] = defaultdict(list)
        self._n_waiting = 0

    def add(self, pairs: np.ndarray, weight: int = 1) -> None:
        self._waiting[weight].append(pairs)
        self._n_waiting += len(pairs)
        if self._n_waiting > max(_BATCH_PAIRS, len(self._pairs)):
            self.totals()

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct pairs in order, and the sum of each one's weights."""
        while self._waiting:
            weight, parts = self._waiting.popitem()
            batch = np.concatenate(parts)
            parts.clear()
            if len(batch):
                self._merge(batch, weight)
        self._n_waiting = 0
        return self._pairs, self._totals

    def _merge(self, batch: np.ndarray, weight: int) -> None:
        batch.sort()
        starts = np.flatnonzero(np.concatenate([[True], batch[1:] != batch[:-1]]))
        pairs, totals = batch[starts], weight * np.diff(starts, append=len(batch))
        if len(self._pairs):
            places = np.searchsorted(self._pairs, pairs)
            known = self._pairs[np.minimum(places, len(self._pairs) - 1)] == pairs
            self._totals[places[known]] += totals[known]
            new, at = ~known, places[~known]
            pairs, totals = np.insert(self._pairs, at, pairs[new]), np.insert(self._totals, at, totals[new])
        self._pairs, self._totals = pairs, totals
