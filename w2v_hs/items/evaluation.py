"""How often the last item of a held-out sequence is recommended after the rest, beside two baselines."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.items.recommender import Recommender
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.text.blocks import Source
from w2v_hs.text.encoder import Encoder
from w2v_hs.text.lexicon import grown
from w2v_hs.text.phrases import PairCounts
from w2v_hs.vectors.evaluation import Result
from w2v_hs.words.distribution import Predictor

K = 10
_COUNTED_WINDOW = 5


def evaluate_next_item(
    predictor: Predictor, threads: int, source: Source, baseline: Source | None
) -> list[Result]:
    """Every item of the catalogue competes, and a last item that is unknown counts as a miss."""
    encoder, others = Encoder(predictor.model.packed_words, predictor.model.rules), dict[str, int]()

    def read(source: Source) -> Iterator[np.ndarray]:
        """An unknown item gets the same id wherever it occurs, for the baselines' sake."""
        for _, encoded in encoder.answer(source, lambda own: own, threads):
            yield encoder.alike(*encoded[:2], others)

    ids = np.concatenate([np.empty(0, np.int32), *read(source)])
    lines = (line[:-1].tolist() for line in np.split(ids, np.flatnonzero(ids == LINE_END) + 1))
    if not (cases := [line for line in lines if len(line) > 1]):
        raise DataError(f"No line of {source.name} has two items: a query, and then the item that followed.")
    if repeats := sum(case[-1] in case[:-1] for case in cases):
        message = "%s line(s) end with an item that they already had. Those are misses for every method."
        log.info(message, f"{repeats:,}")
    numbers = [NO_WORD] * RESERVED_IDS + [*range(encoder.n_words)] + [NO_WORD] * (encoder.size + len(others))
    queries = ([numbers[item] for item in case[:-1] if numbers[item] != NO_WORD] for case in cases)
    answers = Recommender(predictor, None, K, threads).answer_all(queries)
    rankings = (*batch.items.tolist() for batch in answers)
    targets = [None if numbers[case[-1]] == NO_WORD else numbers[case[-1]] for case in cases]
    results = _score(source.name, "model", rankings, targets)
    if baseline is not None:
        counted = _Counts(read(baseline), cases, encoder.size + len(others))
        targets = [case[-1] if counted.popularity[case[-1]] else None for case in cases]
        for name, rank in ("popularity", counted.by_popularity), ("co-occurrence", counted.by_co_occurrence):
            results += _score(source.name, name, (rank(case[:-1]) for case in cases), targets)
    return results


def _score(file: str, section: str, rankings: Iterable[list[int]], targets: list[int | None]) -> list[Result]:
    cases = zip(rankings, targets, strict=True)
    ranks = np.array([ranking.index(target) + 1 for ranking, target in cases if target in ranking])
    sums = {"hit_rate": len(ranks), "ndcg": (1 / np.log2(ranks + 1)).sum(), "mrr": (1 / ranks).sum()}
    known, total = sum(target is not None for target in targets), len(targets)
    return [Result(file, section, f"{name}@{K}", float(sums[name] / total), known, total) for name in sums]


class _Counts:
    """Each item's count, and for the items that end a query, 1 / distance summed over the items near them."""

    def __init__(self, stream: Iterable[np.ndarray], cases: list[list[int]], n_ids: int) -> None:
        asked = np.zeros(n_ids + 1, bool)  # the last entry stands for all later ids
        asked[[item for case in cases for item in case[-1 - _COUNTED_WINDOW : -1]]] = True
        self.popularity, pairs = np.zeros(n_ids, np.int64), PairCounts()
        rest: np.ndarray = np.empty(0, np.int64)
        for block in stream:
            self.popularity = grown(self.popularity, block.max(initial=0) + 1)
            np.add.at(self.popularity, block, 1)
            ids = np.concatenate([rest, block]).astype(np.int64)
            lines = np.cumsum(ids == LINE_END)
            for distance in range(1, _COUNTED_WINDOW + 1):
                later = np.arange(max(distance, len(rest)), len(ids))
                later = later[(lines[later] == lines[later - distance]) & (ids[later - distance] != LINE_END)]
                for first, second in (ids[later], ids[later - distance]), (ids[later - distance], ids[later]):
                    pairs.add((first << 32 | second)[asked.take(first, mode="clip")], 60 // distance)
            rest = ids[-_COUNTED_WINDOW:]
        self.popularity[:RESERVED_IDS] = 0
        keys, weights = pairs.totals()
        firsts, seconds = keys >> 32, keys & 0xFFFFFFFF
        self._near = seconds[np.lexsort((-self.popularity[seconds], -weights, firsts))]
        self._starts = np.searchsorted(firsts, np.arange(n_ids + 1))
        order = np.argsort(-self.popularity, kind="stable")
        self._popular = order[: np.count_nonzero(self.popularity)].tolist()

    def by_popularity(self, query: list[int], first: Iterable[int] = ()) -> list[int]:
        candidates, own = dict.fromkeys(chain(first, self._popular[: K + len(query)])), set(query)
        return [item for item in candidates if item not in own][:K]

    def by_co_occurrence(self, query: list[int]) -> list[int]:
        """The items counted most near the last one that has any, and then popular ones."""
        near = (self._near[self._starts[item] : self._starts[item + 1]] for item in reversed(query))
        return self.by_popularity(query, next(filter(len, near), self._near[:0])[: K + len(query)].tolist())
