"""Telling what kind of corpus a caller has given."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from w2v_hs.corpus.blocks import Source
from w2v_hs.corpus.files import Files
from w2v_hs.corpus.rows import FrameRows, Sentences, Texts
from w2v_hs.errors import DataError
from w2v_hs.settings import StrPath
from w2v_hs.storage.reader import Reader

Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[str]]


def open_source(corpus: Corpus, reader: Reader, left_out: Iterable[Path] = ()) -> Source:
    """A string names a file, unless it comes from an array or a data frame's column."""
    if isinstance(corpus, Source):
        return corpus
    if hasattr(corpus, "columns"):  # a data frame, which would iterate over its column names
        return FrameRows(corpus, reader)
    first, items = _peek(corpus)
    is_path = isinstance(first, str | os.PathLike)
    exists = is_path and (first == "-" or os.path.exists(first))  # noqa: PTH110 (takes any string)
    if hasattr(corpus, "dtype") and not exists:
        return Texts(items)
    if not is_path:
        return Sentences(items)
    if isinstance(first, str) and not exists and (first is not corpus or first.count(" ") > 1):
        raise DataError(
            f"A string in a corpus names a file, and {first[:60]!r} is not one. For texts in memory, pass "
            "lists of tokens, such as [text.split() for text in texts], or a pandas column."
        )
    if "" in (paths := list(items)):
        raise DataError("The name of the corpus is empty.")
    return Files(list(map(Path, paths)), reader, left_out)


def open_texts(texts: Any, reader: Reader) -> Source:
    """For a job that answers each row. A string is a text, unless there are columns to read from it."""
    if not (isinstance(texts, Source) or hasattr(texts, "columns")):
        first, texts = _peek(texts)
        if not (isinstance(first, os.PathLike) or (reader.columns and isinstance(first, str))):
            return Texts(texts)
    return open_source(texts, replace(reader, by_row=True))


def _peek(given: Any) -> tuple[Any, Iterator[Any]]:
    """The first item, and all of them. An array of one column, as scikit-learn passes, is that column."""
    if getattr(given, "shape", ())[1:] == (1,):
        given = given.ravel()
    items = iter([given] if isinstance(given, str | os.PathLike) else given)
    start = list(islice(items, 1))
    return start[0] if start else None, chain(start, items)
