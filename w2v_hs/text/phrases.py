"""Learning phrases: neighbouring words that occur together far more often than by chance."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from w2v_hs.errors import Callback, DataError, Progress
from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS
from w2v_hs.model.spelling import PHRASE_JOINER, Phrase
from w2v_hs.settings import MAX_TOKEN_BYTES
from w2v_hs.text.spool import Census, Spool, count_ids
from w2v_hs.text.tokens import Joiner

_PART_BITS = 25
_LINKS = 64  # connectors are numbered from 1 to one less than this
_BATCH_PAIRS = 1 << 24


class Collocation(NamedTuple):
    """`score` is the normalised pointwise mutual information: 0 by chance, 1 if never apart."""

    words: Phrase
    occurrences: int
    score: float


def learn_phrases(
    census: Census,
    spool: Spool,
    passes: int,
    min_count: int,
    threshold: float,
    connectors: list[str],
    progress: Callback,
) -> list[Collocation]:
    """Best first. Each pass pairs up the words and the phrases of the passes before it.

    Up to two connectors may stand between the two. They play no part in the score.
    """
    found: dict[Phrase, Collocation] = {}
    frequent = census.counts >= min_count
    words = zip(np.flatnonzero(frequent).tolist(), census.lexicon.words(frequent), strict=True)
    parts = {token: (word,) for token, word in words if len(word.split()) == 1}
    for number in range(passes):
        stream = Joiner(list(found), census.lexicon)(spool) if found else spool
        joined = census.lexicon.ids([PHRASE_JOINER.join(phrase) for phrase in found])
        parts |= dict(zip(joined.tolist(), found, strict=True))
        if len(parts) >= 1 << _PART_BITS:
            raise DataError(f"{census.name} has too many frequent words to pair up. Raise --min-count.")
        roles = np.zeros((len(census.lexicon), 2), np.int32)
        roles[list(parts), 0] = np.arange(1, len(parts) + 1)
        roles[:, 1] = census.lexicon.word_numbers(connectors) + 1
        report = Progress(f"pass {number + 1}/{passes}", 0, len(spool))
        keys, together, counts = _count_pairs(stream, roles, progress, report)
        keys, together = keys[together >= min_count], together[together >= min_count]
        first, second = ((keys >> shift & (1 << _PART_BITS) - 1) - 1 for shift in (_PART_BITS, 0))
        total, counts, spelled = float(counts.sum()), counts[list(parts)], list(parts.values())
        scores = np.log(together / counts[first] * total / counts[second]) / np.log(total / together)
        for i in np.flatnonzero(scores >= threshold).tolist():
            between = (connectors[link - 1] for link in divmod(keys[i] >> 2 * _PART_BITS, _LINKS) if link)
            phrase = (*spelled[first[i]], *between, *spelled[second[i]])
            if len(" ".join(phrase).encode()) <= MAX_TOKEN_BYTES:
                found.setdefault(phrase, Collocation(phrase, int(together[i]), float(scores[i])))
    return sorted(found.values(), key=lambda phrase: (-phrase.score, -phrase.occurrences, phrase.words))


def _count_pairs(
    stream: Iterable[np.ndarray], roles: np.ndarray, progress: Callback, report: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs in order, their counts, and each token's count."""
    pairs, counts = PairCounts(), np.zeros(len(roles), np.int64)
    last, done = np.full(3, LINE_END, np.int32), 0
    for block in stream:
        count_ids(block, counts)
        ids, found = np.concatenate([last, block]), np.empty(2 * len(block) + 2, np.int64)
        pairs.add(found[: _list_pairs(ids, roles, found)].copy())
        last, done = ids[-3:], done + len(block)
        progress(Progress(report.phase, done, report.total))
    counts[:RESERVED_IDS] = 0
    return *pairs.totals(), counts


@kernel
def _list_pairs(ids: np.ndarray, roles: np.ndarray, pairs: np.ndarray) -> int:
    """Write the pairs that end after the first three ids, as bits: connectors, first, second.

    A token's `roles` are its numbers as a part and as a connector, or 0. Returns how many pairs there are.
    """
    count = previous = anchor = links = 0
    for i in range(len(ids)):
        part, link = np.int64(roles[np.uint32(ids[i]), 0]), np.int64(roles[np.uint32(ids[i]), 1])
        ends_pair = (i >= 3) & (part > 0)
        pairs[np.uint64(count)] = previous << _PART_BITS | part
        count += ends_pair & (previous > 0)
        pairs[np.uint64(count)] = (links << _PART_BITS | anchor) << _PART_BITS | part
        count += ends_pair & (anchor > 0) & (links > 0) & (link == 0)
        anchor = (anchor if links < _LINKS else 0) if link else part
        previous, links = part, links % _LINKS * _LINKS + link if link else 0
    return count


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
