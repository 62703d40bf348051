"""The likeliest next items after a sequence, and how often they are right, beside two baselines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice, tee
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError, log
from w2v_hs.kernels.layouts import LINE_END, NO_WORD, RESERVED_IDS
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.model.vectors import Words, words_of
from w2v_hs.settings import Columns
from w2v_hs.text.blocks import Source
from w2v_hs.text.encoder import Encoder
from w2v_hs.text.lexicon import grown
from w2v_hs.text.phrases import PairCounts
from w2v_hs.text.rows import token_lists
from w2v_hs.text.sources import Corpus, Ids, open_rows, open_source
from w2v_hs.vectors.evaluation import Result
from w2v_hs.words.distribution import Predictor, Recommendation
from w2v_hs.words.pruning import Queries

_RECENCY = np.array([1.0, 0.3, 0.1])  # the weight of the last item, and of those before it
_BATCH_RESULTS = 1 << 14
_Sequences = Iterable[Words] | None  # None means each item alone
K = 10
_COUNTED_WINDOW = 5


class Picks(NamedTuple):
    """A row for each query, best first. Rows end in -1 if there are too few items."""

    items: np.ndarray
    probabilities: np.ndarray


class Recommender:
    """Picks with the `allowed` items, which are a mask. A query's own items are never among its answers."""

    def __init__(self, predictor: Predictor, allowed: np.ndarray | None, k: int, threads: int) -> None:
        self._predictor, self._model, self._threads = predictor, predictor.model, threads
        self._search, self._k = predictor.pruned_search(False, allowed), min(k, predictor.tree.n_words)
        self._allowed = allowed

    def __call__(self, sequences: _Sequences = None) -> Iterator[tuple[list[str], list[Recommendation]]]:
        words = self._model.index.names
        for queries, (items, probabilities) in self.batches(sequences):
            for query, own, chances in zip(queries, items.tolist(), probabilities.tolist(), strict=True):
                picks = zip(own, chances, strict=True)
                yield query, [Recommendation(words[item], chance) for item, chance in picks if item >= 0]

    def batches(self, sequences: _Sequences) -> Iterator[tuple[list[list[str]], Picks]]:
        index, clueless, example = self._model.index, 0, ""

        def known(items: list[str]) -> list[int]:
            nonlocal clueless, example
            numbers = [number for number in map(index.find, items) if number is not None]
            if not any(self._model.learnt[number] for number in reversed(numbers)):
                clueless, example = clueless + 1, example or " ".join(items)[:80]
            return numbers

        named, again = tee(list(words_of(own)) for own in (index.names if sequences is None else sequences))
        for answers in self.answer_all(map(known, again)):
            yield list(islice(named, len(answers.items))), answers
        if clueless:
            outcome = "had no item with a vector, and got the most popular items"
            log.warning(f"{clueless:,} sequence(s), such as {example!r}, {outcome}.")

    def rows(self, corpus: Corpus, id_column: Columns = None, **reading: Any) -> Iterator[tuple[Any, ...]]:
        """`table` for each line or row of a corpus. With an `id_column`, each answer ends with its id."""
        source, ids, _ = open_rows(open_source, corpus, id_column=id_column, **reading)
        return self.table(token_lists(source), ids)

    def table(self, sequences: _Sequences, ids: Ids | None = None) -> Iterator[tuple[Any, ...]]:
        """The query, the rank, the item and its probability. A query that nothing is left for gets Nones."""
        names = self._model.index.names
        for queries, (items, probabilities) in self.batches(sequences):
            rows, ranks = np.nonzero((items >= 0) | (np.arange(self._k) == 0))
            picked, nothing = items[rows, ranks], np.array(None)
            written = np.array([*map(" ".join, queries)], object)
            columns = [written[rows], np.where(picked < 0, nothing, ranks + 1)]
            columns += [np.array([names[item] if item >= 0 else None for item in picked.tolist()], object)]
            columns += [np.where(picked < 0, nothing, probabilities[rows, ranks])]
            columns += [np.array([*ids(1) for _ in queries], object)[rows]] if ids else []
            yield from zip(*(column.tolist() for column in columns), strict=True)

    def answer_all(self, queries: Iterable[Sequence[int]]) -> Iterator[Picks]:
        """Queries are the numbers of known items, oldest first. Picks come a batch at a time."""
        batches = batched(queries, max(1, _BATCH_RESULTS // self._k))
        return map_ahead(self.answer, batches, self._threads)

    def answer(self, queries: Sequence[Sequence[int]]) -> Picks:
        model = self._model
        offsets = np.cumsum([0, *map(len, queries)])
        items = np.fromiter(chain.from_iterable(queries), np.int32, offsets[-1])
        # The last few items that have a vector, latest first.
        usable = np.append(-1, np.flatnonzero(model.learnt[items]))
        latest = np.searchsorted(usable, offsets[1:]) - 1
        places = usable[np.maximum(0, latest[:, None] - np.arange(len(_RECENCY)))]
        weights = _RECENCY * (places >= offsets[:-1, None])
        used = max(1, weights.any(axis=0).sum())
        weights = weights[:, :used] / np.maximum(weights.sum(axis=1, keepdims=True), 1)
        hidden = model.word_vectors[np.append(items, 0)[places[:, :used]]]
        if model.keep.min() < 1:
            normalisers = self._predictor.correction.log_normalisers(hidden.reshape(-1, hidden.shape[2]))
            weights /= np.exp(normalisers).reshape(weights.shape)
        answers = Picks(*self._search.run(Queries(hidden, weights, offsets, items), self._k))
        if clueless := np.flatnonzero(weights[:, 0] == 0).tolist():
            self._give_popular(clueless, queries, answers)
        return answers

    def _give_popular(self, rows: list[int], queries: Sequence[Sequence[int]], answers: Picks) -> None:
        counts, total = self._model.counts, self._model.counts.sum()
        by_popularity = np.arange(len(counts)) if self._allowed is None else np.flatnonzero(self._allowed)
        for row in rows:
            first = by_popularity[: self._k + len(queries[row])]
            popular = first[~np.isin(first, queries[row])][: self._k]
            answers.items[row, : len(popular)] = popular
            answers.probabilities[row, : len(popular)] = counts[popular] / total


def evaluate_next_item(predictor: Predictor, source: Source, baseline: Source | None) -> list[Result]:
    """Every item of the catalogue competes, and a last item that is unknown counts as a miss."""
    threads = thread_count()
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
        log.info(f"{repeats:,} line(s) end with an item that they already had, which every method misses.")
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
