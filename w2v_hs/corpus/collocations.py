"""Learning phrases: neighbouring words that occur together far more often than by chance."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from w2v_hs.corpus.counting import Census
from w2v_hs.corpus.joining import join_phrases_in
from w2v_hs.corpus.pairs import PairCounts
from w2v_hs.corpus.scan import count_ids
from w2v_hs.corpus.spool import Spool
from w2v_hs.kernels.constants import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.kernels.jit import kernel
from w2v_hs.model.spelling import PHRASE_JOINER
from w2v_hs.model.trained import Phrase
from w2v_hs.progress import Callback, Progress
from w2v_hs.settings import MAX_TOKEN_BYTES


class Collocation(NamedTuple):
    """`score` is the normalised pointwise mutual information: 0 by chance, 1 if never apart."""

    words: Phrase
    occurrences: int
    score: float


def learn_phrases(
    census: Census, spool: Spool, passes: int, min_count: int, threshold: float, progress: Callback
) -> list[Collocation]:
    """Best first. Each pass pairs up the words and the phrases of the passes before it."""
    found: dict[Phrase, Collocation] = {}
    frequent = census.counts >= min_count
    parts = {
        token: (word,)
        for token, word in zip(np.flatnonzero(frequent).tolist(), census.lexicon.words(frequent), strict=True)
        if len(word.split()) == 1
    }
    for number in range(passes):
        stream = join_phrases_in(spool, list(found), census.lexicon) if found else spool
        joined = census.lexicon.ids([PHRASE_JOINER.join(phrase) for phrase in found])
        parts |= dict(zip(joined.tolist(), found, strict=True))
        eligible = np.full(len(census.lexicon), NO_WORD, np.int32)
        eligible[np.fromiter(parts, np.int64)] = list(parts)
        report = Progress(f"pass {number + 1}/{passes}", 0, len(spool))
        pairs, together, counts = _count_pairs(stream, eligible, progress, report)
        pairs, together = pairs[together >= min_count], together[together >= min_count]
        first, second = pairs >> 32, pairs & 0xFFFFFFFF
        total = float(counts.sum())
        information = np.log(together / counts[first] * total / counts[second])
        scores = information / np.log(total / together)
        for i in np.flatnonzero(scores >= threshold).tolist():
            words = parts[first[i]] + parts[second[i]]
            if len(" ".join(words).encode()) <= MAX_TOKEN_BYTES:
                found.setdefault(words, Collocation(words, int(together[i]), float(scores[i])))
    return sorted(found.values(), key=lambda phrase: (-phrase.score, -phrase.occurrences, phrase.words))


def _count_pairs(
    stream: Iterable[np.ndarray], eligible: np.ndarray, progress: Callback, report: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs in order, their counts, and each token's count."""
    pairs, counts = PairCounts(), np.zeros(len(eligible), np.int64)
    last, done = np.array([LINE_END], np.int32), 0
    for block in stream:
        count_ids(block, counts)
        ids, found = np.concatenate([last, block]), np.empty(len(block) + 1, np.int64)
        pairs.add(found[: _list_pairs(ids, eligible, found)])
        last, done = ids[-1:], done + len(block)
        progress(Progress(report.phase, done, report.total))
    counts[:RESERVED_IDS] = 0
    return *pairs.totals(), counts


@kernel
def _list_pairs(ids: np.ndarray, ranks: np.ndarray, pairs: np.ndarray) -> int:
    """Write first << 32 | second for neighbours whose ranks[id] are not negative. Returns how many."""
    count, first = 0, -1
    for i in range(len(ids)):
        second = np.int64(ranks[np.uint32(ids[i])])
        pairs[np.uint64(count)] = first << 32 | second
        count += (first | second) >= 0
        first = second
    return count
