"""Where a corpus comes from, and which part of it this process reads."""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from w2v_hs.errors import DataError
from w2v_hs.settings import ENCODING, StrPath
from w2v_hs.storage import inputs
from w2v_hs.storage.streams import STANDARD_STREAM, is_stream, real_path
from w2v_hs.storage.vector_writer import is_named_as_vectors

_log = logging.getLogger(__name__)

Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[str]]


class Share(NamedTuple):
    """Part `number`, from 0, of `of` equal parts."""

    number: int = 0
    of: int = 1


WHOLE = Share()


class Part(NamedTuple):
    """A stream to read, of whose blocks this process keeps a share."""

    name: str
    stream: io.BufferedIOBase
    blocks: Share


@dataclass(frozen=True)
class Source:
    """Files in reading order, or else lists of tokens."""

    files: list[Path]
    sentences: Iterable[Sequence[str]] | None = None
    encoding: str = ENCODING
    given: tuple[Path, ...] = ()
    """The files and folders as the user named them."""

    @classmethod
    def of(cls, corpus: Corpus, encoding: str = ENCODING, left_out: Iterable[Path] = ()) -> Self:
        """Folders are listed without the files that are `left_out`."""
        encoding = inputs.check_encoding(encoding)
        items: Iterator[Any] = iter([corpus] if isinstance(corpus, str | os.PathLike) else corpus)
        start = list(islice(items, 1))
        if not start or not isinstance(start[0], str | os.PathLike):
            return cls([], chain(start, items))
        skipped = set(map(real_path, left_out))
        given, files = [], []
        for path in map(Path, chain(start, items)):
            given.append(path)
            files += _files_at(path, skipped)
        return cls(files, None, encoding, tuple(given))

    @property
    def name(self) -> str:
        return inputs.display_name(self.given[0]) if len(self.given) == 1 else "the corpus"

    @property
    def is_rereadable(self) -> bool:
        return self.sentences is None and not any(map(is_stream, self.files))

    def parts(self, share: Share = WHOLE) -> Iterator[Part]:
        """Small files go whole to one share each. Large ones are divided by bytes, or else by blocks."""
        if share == WHOLE:
            yield from (Part(*member, WHOLE) for path in self.files for member in inputs.open_members(path))
            return
        sizes = [path.stat().st_size for path in self.files]
        large, loads = sum(sizes) / (4 * share.of), [0] * share.of
        for path, size in zip(self.files, sizes, strict=True):
            if size <= large:
                reader = loads.index(min(loads))
                loads[reader] += size
                if reader == share.number:
                    yield from (Part(*member, WHOLE) for member in inputs.open_members(path))
            elif inputs.is_compressed(path) or self.encoding != ENCODING:
                yield from (Part(*member, share) for member in inputs.open_members(path))
            else:
                for name, file in inputs.open_members(path):
                    start, end = (_boundary(file, size * (share.number + k) // share.of) for k in (0, 1))
                    where = f"{name} (counting from byte {start:,})" if start else name
                    yield Part(where, io.BufferedReader(_Range(file, start, end)), WHOLE)


def _files_at(path: Path, skipped: set[Path]) -> list[Path]:
    with inputs.reading(path):
        if path != STANDARD_STREAM and not os.path.exists(path):  # noqa: PTH110 (takes any string)
            hint = " For text in memory, pass lists of tokens." if str(path).count(" ") > 1 else ""
            raise DataError(f"Cannot read {str(path)[:200]}: there is no such file.{hint}")
        if not path.is_dir():
            return [path]
        found = [file for file in _walk(path, frozenset()) if real_path(file) not in skipped]
    files = [file for file in found if not is_named_as_vectors(file)]
    if vectors := sorted(set(found) - set(files)):
        _log.info("Left out %d file(s) named as models or vectors, such as %s.", len(vectors), vectors[0])
    if not files:
        raise DataError(f"The folder {path} has no files to read.")
    return files


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link back up the tree
        return
    for path in sorted(folder.iterdir()):
        if inputs.is_hidden(Path(path.name)):
            continue
        yield from _walk(path, above | {folder.resolve()}) if path.is_dir() else [path]


def _boundary(file: io.BufferedIOBase, position: int) -> int:
    """The start of the next line or, failing one nearby, of the next token."""
    file.seek(position)
    while position and (text := file.read(1 << 20)):
        if gap := re.search(rb"\n", text) or re.search(rb"\s", text):
            return position + gap.end()
        position += len(text)
    return position


class _Range(io.RawIOBase):
    """Some bytes of a file, as a stream."""

    def __init__(self, file: Any, start: int, end: int) -> None:
        self._file, self._end = file, end
        file.seek(start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: max(0, self._end - self._file.tell())])
