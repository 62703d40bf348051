"""Where a corpus comes from. Callers see one protocol, whatever the kind."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from w2v_hs.corpus.blocks import Block, Share
from w2v_hs.corpus.files import Files
from w2v_hs.corpus.memory import Sentences, Texts
from w2v_hs.errors import DataError
from w2v_hs.model.spelling import Spelling
from w2v_hs.settings import Columns, StrPath
from w2v_hs.storage.decoding import Encoding
from w2v_hs.storage.tables.columns import column_names, find_columns

Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[str]]


@runtime_checkable
class Source(Protocol):
    name: str
    files: list[Path]
    """The files that it reads, which no output may replace."""
    location: list[str] | None
    """The paths by which another process, or a resumed run, can read it too. None if there are none."""

    def blocks(self, spelling: Spelling, share: Share) -> Iterator[Block]:
        """A share of its text, in order. Every line ends with a newline, the last of a file too."""


def open_source(
    corpus: Corpus,
    encoding: Encoding,
    column: Columns = None,
    left_out: Iterable[Path] = (),
    first_cell: Callable[[Any], str] | None = None,
) -> Source:
    """`first_cell` rewrites the cells of the first of a table's chosen columns."""
    columns = column_names(column)
    if isinstance(corpus, Source):
        return corpus
    if hasattr(corpus, "columns"):  # a data frame, which would iterate over its column names
        names = list(corpus.columns)
        places = find_columns("The data frame", list(map(str, names)), columns)
        first, *others = (corpus[names[place]] for place in places)  # type: ignore[index]
        return Texts(zip(map(first_cell, first) if first_cell else first, *others, strict=True))
    items: Iterator[Any] = iter([corpus] if isinstance(corpus, str | os.PathLike) else corpus)
    start = list(islice(items, 1))
    is_path = bool(start) and isinstance(start[0], str | os.PathLike)
    if hasattr(corpus, "dtype") and not (is_path and os.path.exists(start[0])):  # noqa: PTH110 (takes any string)
        return Texts(zip(chain(start, items)))
    if not is_path:
        return Sentences(chain(start, items))
    paths = [*start, *items]
    if "" in paths:
        raise DataError("The name of the corpus is empty.")
    return Files(list(map(Path, paths)), encoding, columns, left_out, first_cell)


def open_texts(texts: Any, encoding: Encoding, column: Columns = None) -> Source:
    """As `open_source`, but a string is a text, and only a `Path` names a file."""
    if isinstance(texts, Source | os.PathLike) or hasattr(texts, "columns"):
        return open_source(texts, encoding, column)
    items = iter([texts] if isinstance(texts, str) else texts)
    start = list(islice(items, 1))
    if start and isinstance(start[0], os.PathLike):
        return open_source([*start, *items], encoding, column)
    return Texts(zip(chain(start, items)))
