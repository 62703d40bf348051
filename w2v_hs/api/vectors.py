"""What any set of word vectors can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.model.vectors import Vectors
from w2v_hs.query import similarity
from w2v_hs.query.clusters import cluster
from w2v_hs.query.evaluation import Evaluator, Result
from w2v_hs.query.nearest import QUERY_BATCH
from w2v_hs.query.similarity import Neighbour, Terms
from w2v_hs.settings import ANALOGY_WORDS, ENCODING, TOP_K, Settings, StrPath, check_number


class _FrozenList(list[str]):
    """A list that refuses to change. Its copies and slices are ordinary lists."""

    def _refuse(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise TypeError("A model's words label its vectors, so they cannot change. Use list(model.words).")

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class WordVectors(ABC):
    """The part of `Model` that needs no tree.

    A query is tried in its exact spelling, and then as the model's tokenizer would have read it.
    An unknown word raises `UnknownWordError`.
    """

    @property
    @abstractmethod
    def _vectors(self) -> Vectors: ...

    @cached_property
    def _words(self) -> list[str]:
        return _FrozenList(self._vectors.words)

    @property
    def words(self) -> list[str]:
        """The words that have vectors, most frequent first. The list is read-only: copy it to change it."""
        return self._words

    @property
    def vectors(self) -> np.ndarray:
        """A read-only float32 matrix with a row for each of `words`."""
        return np.asarray(self._vectors.matrix.data.toreadonly())

    def __len__(self) -> int:
        return len(self._vectors.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self._vectors.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._vectors.index.find(word) is not None

    def __getitem__(self, word: str) -> np.ndarray:
        """A copy of the word's vector."""
        return self._vectors.matrix[self._vectors.index.require(word)].copy()

    def neighbours(
        self,
        query: str,
        k: int = TOP_K,
        *,
        candidates: Iterable[str] | None = None,
        restrict: int | None = None,
    ) -> list[Neighbour]:
        """The `k` words nearest to a word, or to an expression such as "king - man + woman".

        Answers come only from `candidates`, of which unknown ones are ignored, and only from the
        `restrict` most frequent words.
        """
        return next(self.neighbours_of([query], k, candidates=candidates, restrict=restrict))[1]

    neighbors = neighbours

    def neighbours_of(
        self,
        queries: Iterable[str] | None = None,
        k: int = TOP_K,
        *,
        candidates: Iterable[str] | None = None,
        restrict: int | None = None,
    ) -> Iterator[tuple[str, list[Neighbour]]]:
        """Yield each query with its neighbours, many times faster than one by one. By default, every word."""
        among = self._among(candidates, restrict)
        remaining = iter(self if queries is None else words_of(queries))
        while batch := list(islice(remaining, QUERY_BATCH)):
            terms = [self._terms(query) for query in batch]
            yield from zip(
                batch, similarity.neighbours(self._vectors, terms, check_number("k", k), among), strict=True
            )

    def check_query(self, query: str) -> None:
        """Raise `UnknownWordError` if `neighbours` would."""
        self._terms(query)

    def analogy(
        self, a: str, b: str, c: str, k: int = TOP_K, *, restrict: int | None = None
    ) -> list[Neighbour]:
        """`a` is to `b` as `c` is to which words? The three themselves are left out."""
        terms = [(sign, self._vectors.index.require(word)) for sign, word in ((-1, a), (1, b), (1, c))]
        return next(
            similarity.neighbours(self._vectors, [terms], check_number("k", k), self._among(None, restrict))
        )

    def similarity(self, a: str, b: str) -> float:
        """The cosine between two words or expressions."""
        return similarity.cosine(self._vectors, self._terms(a), self._terms(b))

    def evaluate(
        self, *files: StrPath, restrict: int = ANALOGY_WORDS, encoding: str = ENCODING
    ) -> list[Result]:
        """Score analogy sets and word-pair sets, with only the `restrict` most frequent words known."""
        evaluator = Evaluator(self._vectors, check_number("restrict", restrict))
        return [result for file in files for result in evaluator.evaluate(Path(file), encoding)]

    def clusters(self, k: int, *, seed: int = Settings.seed) -> dict[str, int]:
        """Each word's class, from 0 to k - 1, by spherical k-means."""
        if check_number("k", k) > len(self):
            raise DataError(f"Cannot make {k:,} clusters of {len(self):,} words. Lower -k.")
        return dict(zip(self, cluster(self._vectors, k, check_number("seed", seed, 0)).tolist(), strict=True))

    def _terms(self, query: str) -> Terms:
        return similarity.parse(self._vectors.index, query)

    def _among(self, candidates: Iterable[str] | None, restrict: int | None) -> np.ndarray | int | None:
        if restrict is not None:
            check_number("restrict", restrict)
        if candidates is None:
            return restrict
        rows = self._vectors.index.find_candidates(words_of(candidates))
        return rows if restrict is None else rows[rows < restrict]


def words_of(words: Iterable[str]) -> Iterable[str]:
    """A lone string means one word, never its letters."""
    return [words] if isinstance(words, str) else words
