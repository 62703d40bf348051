"""Where a corpus comes from. Callers see one protocol, whatever the kind."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from w2v_hs.corpus.blocks import BLOCK_BYTES, Block, Share
from w2v_hs.corpus.files import Files
from w2v_hs.errors import DataError
from w2v_hs.settings import ENCODING, StrPath
from w2v_hs.storage.inputs import check_encoding

Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[str]]


class Source(Protocol):
    name: str
    files: list[Path]
    """The files that it reads, which no output may replace."""
    location: list[str] | None
    """The paths by which another process, or a resumed run, can read it too. None if there are none."""

    def blocks(self, tokenizer: str, share: Share) -> Iterator[Block]:
        """A share of its text, in order. Every line ends with a newline, the last of a file too."""


def open_source(corpus: Corpus, encoding: str = ENCODING, left_out: Iterable[Path] = ()) -> Source:
    encoding = check_encoding(encoding)
    items: Iterator[Any] = iter([corpus] if isinstance(corpus, str | os.PathLike) else corpus)
    start = list(islice(items, 1))
    if start and isinstance(start[0], str | os.PathLike):
        return Files([*map(Path, chain(start, items))], encoding, left_out)
    return Sentences(chain(start, items))


class Sentences(Source):
    """Lists of tokens in memory, which are read once."""

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self._sentences, self.name, self.files, self.location = sentences, "the corpus", [], None

    def blocks(self, tokenizer: str, share: Share) -> Iterator[Block]:
        lines: list[str] = []
        size = separators = 0
        for number, sentence in enumerate(self._sentences, 1):
            try:
                tokens = sentence if isinstance(sentence, list | tuple) else _as_list(sentence)
                lines.append("\0".join(tokens))
            except TypeError as error:
                raise DataError(f"Sentence {number:,} is not a list of strings: {error}.") from None
            size += len(lines[-1]) + 1
            separators += len(tokens) or 1
            if size >= BLOCK_BYTES:
                yield _join_lines(lines, separators)
                lines, size, separators = [], 0, 0
        yield _join_lines(lines, separators)


def _as_list(sentence: Iterable[str]) -> list[str]:
    if isinstance(sentence, str):
        raise TypeError("it is one string, so split it")
    return list(sentence)


def _join_lines(lines: list[str], separators: int) -> Block:
    try:
        text = "\n".join([*lines, ""]).encode()
    except UnicodeEncodeError as error:
        raise DataError(f"A token is not valid Unicode: {error.reason}.") from None
    codes = np.frombuffer(text, np.uint8)
    if np.count_nonzero(codes == 0) + np.count_nonzero(codes == ord("\n")) != separators:
        raise DataError("A token holds a newline or a NUL. Strip them, or start a new list at each line.")
    return Block(text, presplit=True)
