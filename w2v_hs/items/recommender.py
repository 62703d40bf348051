"""The likeliest next items after a sequence."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import batched, chain, islice, tee
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import log
from w2v_hs.machine import map_ahead
from w2v_hs.model.vectors import Words, words_of
from w2v_hs.settings import Columns
from w2v_hs.storage.reader import reader_with_ids
from w2v_hs.text.rows import carried_ids, token_lists
from w2v_hs.text.sources import Corpus, open_source
from w2v_hs.words.distribution import Predictor, Recommendation
from w2v_hs.words.pruning import Queries

_RECENCY = np.array([1.0, 0.3, 0.1])  # the weight of the last item, and of those before it
_BATCH_RESULTS = 1 << 14
_Sequences = Iterable[Words] | None  # None means each item alone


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

    @cached_property
    def _names(self) -> np.ndarray:
        """The last is for -1."""
        return np.array([*self._model.index.names, None], object)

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
        source = open_source(corpus, reader := reader_with_ids(id_column, **reading))
        return self.table(token_lists(source), carried_ids(source, reader))

    def table(
        self, sequences: _Sequences, ids: Callable[[int], Any] | None = None
    ) -> Iterator[tuple[Any, ...]]:
        """The query, the rank, the item and its probability. A query that nothing is left for gets Nones."""
        for queries, (items, probabilities) in self.batches(sequences):
            rows, ranks = np.nonzero((items >= 0) | (np.arange(self._k) == 0))
            picked, nothing = items[rows, ranks], np.array(None)
            written = np.array([*map(" ".join, queries)], object)
            columns = [written[rows], np.where(picked < 0, nothing, ranks + 1)]
            columns += [self._names[picked], np.where(picked < 0, nothing, probabilities[rows, ranks])]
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
