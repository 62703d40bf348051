"""A corpus in files and folders, and which part of it each process reads."""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from w2v_hs.corpus.blocks import BLOCK_BYTES, WHOLE, Block, Share, cut
from w2v_hs.errors import DataError
from w2v_hs.settings import ENCODING
from w2v_hs.storage import inputs
from w2v_hs.storage.streams import STANDARD_STREAM, is_stream, real_path
from w2v_hs.storage.vector_writer import is_named_as_vectors

_log = logging.getLogger(__name__)


class Files:
    """A `Source` of the files and folders that the user named. Folders lose the files that are `left_out`."""

    def __init__(self, given: list[Path], encoding: str, left_out: Iterable[Path]) -> None:
        self._encoding, skipped = encoding, set(map(real_path, left_out))
        self.files = [file for path in given for file in _files_at(path, skipped)]
        self.name = inputs.display_name(given[0]) if len(given) == 1 else "the corpus"
        self.location = None if any(map(is_stream, given)) else [str(path.absolute()) for path in given]

    def blocks(self, tokenizer: str, share: Share) -> Iterator[Block]:
        """Small files go whole to one share each. Large ones are divided by bytes, or else by blocks."""
        sizes = [0 if share == WHOLE else path.stat().st_size for path in self.files]
        large, loads = sum(sizes) / (4 * share.of), [0] * share.of
        for path, size in zip(self.files, sizes, strict=True):
            if size <= large:
                reader = loads.index(min(loads))
                loads[reader] += size
                if reader == share.number:
                    yield from self._read(inputs.open_members(path), tokenizer)
            elif inputs.is_compressed(path) or self._encoding != ENCODING:
                for block in islice(
                    self._read(inputs.open_members(path), tokenizer), share.number, None, share.of
                ):
                    # The next block is another rank's, so no window may reach from this one to our next.
                    yield block._replace(text=block.text + b"\n")
            else:
                yield from self._read(_byte_range(path, size, share), tokenizer)

    def _read(self, members: Iterable[tuple[str, Any]], tokenizer: str) -> Iterator[Block]:
        for name, stream in members:
            if re.match(rb"\d+ \d+\r?\n\S+( -?\d\.\d{4,}(e-\d+)?){2}", stream.peek(256)):
                raise DataError(f"{name} holds word vectors, not text. Move it out of the corpus.")
            pieces = inputs.pieces_of(stream.read, BLOCK_BYTES)
            yield from cut(inputs.decode(name, pieces, self._encoding), tokenizer)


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


def _byte_range(path: Path, size: int, share: Share) -> Iterator[tuple[str, io.BufferedReader]]:
    for name, file in inputs.open_members(path):
        start, end = (_boundary(file, size * (share.number + k) // share.of) for k in (0, 1))
        where = f"{name} (counting from byte {start:,})" if start else name
        yield where, io.BufferedReader(_Range(file, start, end))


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
