"""What every model that users hold can do with its word vectors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any, NoReturn, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

import w2v_hs
from w2v_hs.errors import SettingsError
from w2v_hs.kernels.layouts import RESERVED_IDS
from w2v_hs.matrices import frozen
from w2v_hs.model.trained import Event, Trained
from w2v_hs.model.vectors import Vectors, Word, WordIndex, Words, as_word, words_of
from w2v_hs.settings import TOP_K, Settings, StrPath, Threads, check_number
from w2v_hs.storage.exports import Output, without_spaces, write_rows
from w2v_hs.storage.model_file import Origin
from w2v_hs.storage.outputs import check_writable, is_stream
from w2v_hs.storage.reader import Reading
from w2v_hs.storage.table_writer import table_suffix
from w2v_hs.text.rows import Texts
from w2v_hs.text.sources import open_rows, open_texts
from w2v_hs.vectors import neighbours as search
from w2v_hs.vectors.clusters import cluster
from w2v_hs.vectors.neighbours import Neighbour, Terms, cosine, parse_query, resolve_word, vector_of
lazy from w2v_hs.plots import plot_loss, plot_neighbourhoods, plot_pairs
lazy from w2v_hs.training.job import Summary
lazy from w2v_hs.vectors.embedding import Embedder

_WORDS = str, Integral
Query = Word | ArrayLike


class _FrozenList(list[str]):
    """A list that refuses to change. Its copies and slices are ordinary lists."""

    def _refuse(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise TypeError("A model's words label its vectors, so they cannot change. Use list(model.words).")

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class WordVectors:
    """The part that `Model` and `Classifier` share.

    A query is tried in its exact spelling, and then as the model's tokenizer would have read it. An unknown
    word raises `UnknownWordError`, unless the model has subwords and its spelling gives it a vector.
    """

    def __init__(
        self,
        content: Trained | Vectors,
        name: str = "The model",
        summary: Summary | None = None,
        origin: Origin | None = None,
    ) -> None:
        self._content, self._name, self._origin = content, name, origin
        self._trained = content if isinstance(content, Trained) else None
        self.summary = summary
        """Token counts and timings, on a model that has just been trained."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out whatever was cached."""
        return type(self), (replace(self._content), self._name, self.summary, self._origin)

    def __repr__(self) -> str:
        return f"<w2v_hs.{type(self).__name__}: {len(self):,} words, {self.dim} dimensions>"

    @cached_property
    def _vectors(self) -> Vectors:
        return self._content if isinstance(self._content, Vectors) else self._content.vectors

    @cached_property
    def words(self) -> list[str]:
        """The words that have vectors, most frequent first. The list is read-only: copy it to change it."""
        return _FrozenList(self._vectors.words)

    @property
    def vectors(self) -> np.ndarray:
        """A read-only float32 matrix with a row for each of `words`."""
        return np.asarray(self._vectors.matrix.data.toreadonly())

    @property
    def dim(self) -> int:
        return self._vectors.matrix.shape[1]

    @cached_property
    def counts(self) -> np.ndarray | None:
        """How often each of `words` occurred, read-only. Another tool's vectors have no counts."""
        return None if self._vectors.counts is None else frozen(self._vectors.counts.copy())

    def index(self, word: Word) -> int:
        """The word's place in `words`, `vectors` and `counts`."""
        row = self._vectors.index.numbers.get(word) if type(word) is str else None
        return self._vectors.index.require(as_word(word)) if row is None else row

    def __len__(self) -> int:
        return len(self._vectors.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self._vectors.words)

    def __contains__(self, word: object) -> bool:
        index = self._vectors.index
        return isinstance(word, _WORDS) and (word in index.numbers or index.find(str(word)) is not None)

    def __getitem__(self, words: Words) -> np.ndarray:
        """A copy of the word's vector, or a matrix with a row for each word of a list."""
        vectors = self._vectors
        if type(words) is str and (row := vectors.index.numbers.get(words)) is not None:
            return vectors.matrix[row].copy()
        if isinstance(words, (str, bytes)) or not isinstance(words, Iterable):
            return vector_of(vectors, resolve_word(vectors, as_word(words))).copy()
        rows = [vector_of(vectors, resolve_word(vectors, as_word(word))) for word in words]
        return np.array(rows, np.float32).reshape(-1, self.dim)

    def neighbours(
        self, query: Query, k: int = TOP_K, *, candidates: Words | None = None, restrict: int | None = None
    ) -> list[Neighbour]:
        """The `k` words nearest to a word, a vector, or an expression such as "king - man + woman".

        Answers come only from `candidates`, of which unknown ones are ignored, and only from the
        `restrict` most frequent words.
        """
        among = self._among(candidates, restrict)
        return search.neighbours_of_one(self._vectors, self._terms(query), check_number("k", k), among)

    neighbors = neighbours

    def neighbours_of(
        self,
        queries: Words | None = None,
        k: int = TOP_K,
        *,
        candidates: Words | None = None,
        restrict: int | None = None,
    ) -> Iterator[tuple[str, list[Neighbour]]]:
        """Yield each query with its neighbours, many times faster than one by one. By default, every word."""
        chosen = self._vectors.index.names if queries is None else words_of(queries)
        among = self._among(candidates, restrict)
        return search.neighbours_of_all(self._vectors, chosen, check_number("k", k), among)

    def check_query(self, query: Word) -> None:
        """Raise `UnknownWordError` if `neighbours` would."""
        parse_query(self._vectors, as_word(query), quiet=True)

    def analogy(
        self, a: Word, b: Word, c: Word, k: int = TOP_K, *, restrict: int | None = None
    ) -> list[Neighbour]:
        """`a` is to `b` as `c` is to which words? The three themselves are left out."""
        found = (resolve_word(self._vectors, as_word(word)) for word in (a, b, c))
        terms = list(zip((-1, 1, 1), found, strict=True))
        return search.neighbours_of_one(
            self._vectors, terms, check_number("k", k), self._among(None, restrict)
        )

    def similarity(self, a: Query, b: Query) -> float:
        """The cosine between two words, vectors or expressions."""
        return cosine(self._vectors, self._terms(a), self._terms(b))

    def tokenize(self, text: str) -> list[str]:
        """The tokens that training would have read: with the model's tokenizer, case and phrases."""
        encoder = self._embedder.encoder
        encoded = encoder.encode([*Texts([as_word(text)]).blocks()])
        return encoder.spelled(encoded, encoded.ids[encoded.ids >= RESERVED_IDS])

    @overload
    def embed(self, texts: Any, *, threads: Threads = None, **reading: Unpack[Reading]) -> np.ndarray: ...
    @overload
    def embed(self, texts: Any, *, output: StrPath, **options: Any) -> None: ...
    @overload
    def embed(self, texts: Any, *, id_column: str | int, **options: Any) -> w2v_hs.Model: ...
    def embed(self, texts: Any, *, output: Any = None, format: Any = None, **options: Any) -> Any:
        """A float32 row for each text: the mean of its words' vectors, in which frequent words count less.

        `texts` is a list of strings or of token lists, a pandas column, or a `Path`, whose lines or rows are
        the texts. A lone string gets one vector. With an `output`, the rows are written there, not returned.
        With an `id_column` they are a `Model` whose words are the ids, which any vector `format` can hold.
        """
        if isinstance(texts, str) and not options and output is format is None:
            return self._embedder.one(texts)
        source, ids, threads = open_rows(open_texts, texts, **options)
        blocks = self._embedder(source, threads)
        if format and not ids:
            raise SettingsError("--format needs --id-column, whose ids are the words.")
        if output is not None:
            is_table = not format and (table_suffix(Path(output)) or is_stream(Path(output)))
            if is_table or not ids:
                check_writable(Path(output), source.files)
                return write_rows(Path(output), blocks, self.dim, ids)
            Output.of(output, format).check(source.files)
        parts = [(block, ids(len(block)) if ids else []) for block in blocks if len(block)]
        rows = np.concatenate([np.empty((0, self.dim), np.float32), *(block for block, _ in parts)])
        if not ids:
            return rows[0] if isinstance(texts, str) and not source.files else rows
        names = [*own for _, own in parts]
        documents = w2v_hs.from_vectors(["" if name is None else name for name in names], rows)
        return documents if output is None else documents.save(output, format=format)

    def clusters(self, k: int, *, seed: int = Settings.seed) -> dict[str, int]:
        """Each word's class, from 0 to k - 1, by spherical k-means."""
        classes = cluster(self._vectors, check_number("k", k), check_number("seed", seed, 0))
        return dict(zip(self, classes.tolist(), strict=True))

    @property
    def settings(self) -> Settings | None:
        """What it was trained with, or None for another tool's vectors."""
        return self._trained.settings if self._trained else None

    @property
    def history(self) -> list[Event]:
        """A dictionary for each phase so far, with the loss of each epoch."""
        return [dict(event) for event in self._trained.history] if self._trained else []

    def save(
        self,
        path: StrPath,
        *,
        format: str | None = None,
        top: int | None = None,
        replace_spaces: bool = False,
    ) -> None:
        """Write the model, or export its `top` most frequent vectors. Any old file is replaced atomically.

        The suffix picks the format, unless `format` does: model, text, binary, glove, npy, projector,
        fasttext or model2vec. Most cannot hold a word with a space, unless `replace_spaces` writes _ for it.
        """
        output, content = Output.of(path, format), self._content
        output.check()
        if self._trained and output.format == "model":
            if top is not None or replace_spaces:
                raise SettingsError("--top and --replace-spaces need a vector format.")
            content = self._trained.finished()
        elif top is not None or replace_spaces:
            vectors, rows = self._vectors, slice(None if top is None else check_number("top", top))
            index = WordIndex(without_spaces(vectors.words[rows]) if replace_spaces else vectors.words[rows])
            counts = None if vectors.counts is None else vectors.counts[rows]
            content = replace(vectors, index=index, matrix=vectors.matrix[rows], counts=counts)
        output.write(content, origin=self._origin)

    def plot_words(
        self,
        words: Words = (),
        k: int = 5,
        *,
        pairs: Iterable[tuple[str, str]] = (),
        restrict: int | None = None,
        output: StrPath | None = None,
        coordinates: StrPath | None = None,
    ) -> Figure:
        """Draw words with their `k` neighbours, or else `pairs` joined by arrows, in two dimensions.

        Neighbours come from the `restrict` most frequent words.
        `output` is a PNG, SVG or PDF file, and `coordinates` a file for tab-separated word, x and y.
        """
        centres, pairs = list(words_of(words)), [(as_word(a), as_word(b)) for a, b in pairs]
        if bool(centres) == bool(pairs):
            raise SettingsError("Give either words or --pair to draw.")
        for word in (named := [*centres, *chain.from_iterable(pairs)]):
            resolve_word(self._vectors, word)
        vectors = self._vectors.including(named)
        if pairs:
            return plot_pairs(vectors, list(map(vectors.index.require_all, pairs)), (output, coordinates))
        rows, among = vectors.index.require_all(centres), self._among(None, restrict)
        return plot_neighbourhoods(vectors, rows, check_number("k", k, 0), among, (output, coordinates))

    def plot_loss(self, *, output: StrPath | None = None) -> Figure:
        """Draw the training and validation loss of each epoch."""
        return plot_loss(self.history, output)

    def _terms(self, query: Any) -> Terms:
        if isinstance(query, str) or not np.ndim(query):
            return parse_query(self._vectors, as_word(query))
        vector = np.asarray(query)
        if vector.dtype.kind not in "fiu":
            raise TypeError("A query is one word or one vector. Write 'a + b', or use neighbours_of.")
        if vector.shape not in ((self.dim,), (1, self.dim)) or not np.isfinite(vector).all():
            raise SettingsError(f"A query needs {self.dim} finite numbers; found the shape {vector.shape}.")
        return [(1, (vector / (np.abs(vector).max() or 1)).astype(np.float32).ravel())]

    def _among(self, candidates: Words | None, restrict: int | None) -> np.ndarray | int | None:
        restrict = None if restrict is None else check_number("restrict", restrict)
        if candidates is None:
            return restrict
        rows = self._vectors.index.find_candidates(words_of(candidates))
        return rows if restrict is None else rows[rows < restrict]

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder(self._vectors)
