"""Opening whatever corpus a caller has given, and which part of its files each process reads."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from w2v_hs.errors import DataError, SettingsError, log
from w2v_hs.machine import thread_count
from w2v_hs.settings import ENCODING, StrPath, Threads
from w2v_hs.storage import inputs
from w2v_hs.storage.exports import is_named_as_vectors
from w2v_hs.storage.inputs import Member, Pieces, open_members, stretches_of
from w2v_hs.storage.outputs import STANDARD_STREAM, is_stream, real_path
from w2v_hs.storage.reader import Reader, column_names, utf8_pieces
from w2v_hs.storage.tables import open_table, table_format
from w2v_hs.storage.tables.table import Table, cell_text
from w2v_hs.text.blocks import BLOCK_BYTES, WHOLE, Block, Share, Source, cut
from w2v_hs.text.rows import FrameRows, Sentences, Texts, table_blocks

Corpus = StrPath | Iterable[StrPath] | Iterable[Sequence[str]]
Ids = Callable[[int], list[Any]]  # gives those of the next so many rows
_VECTORS = re.compile(rb"\d+ \d+\r?\n\S+( -?\d\.\d{4,}(e-\d+)?){2}")
_MARKUP = {
    "XML or HTML tags": re.compile(rb"(?i)\W*<(doc id=|\?xml|!doctype|html|mediawiki)"),
    "the brackets and quotes of printed lists": re.compile(rb"""(?m)^\W*\[(['"])[^\s'"]+\1, ?['"]"""),
}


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


def open_rows(
    open: Callable[[Any, Reader], Source], given: Any, threads: Threads = None, **options: Any
) -> tuple[Source, Ids | None, int]:
    """For a job that answers each row: its source, the ids in any `id_column`, and its threads."""
    aside = column_names(options.pop("id_column", None))
    if aside and options.get("column") is None:
        raise SettingsError("--id-column needs --column, which names the text.")
    source = open(given, Reader(**options, aside=aside, by_row=True))
    cells = source.carry()

    def ids(n_lines: int) -> list[Any]:
        try:  # an id that is no integer becomes text, lest it be respelt
            return [cell if type(cell) in (str, int) else cell_text(cell) or None for cell in cells(n_lines)]
        except TypeError as error:
            raise DataError(f"An id of {source.name} cannot be read: {error}.") from None

    return source, ids if aside else None, thread_count(threads)


def _peek(given: Any) -> tuple[Any, Iterator[Any]]:
    """The first item, and all of them. An array of one column, as scikit-learn passes, is that column."""
    if getattr(given, "shape", ())[1:] == (1,):
        given = given.ravel()
    items = iter([given] if isinstance(given, str | os.PathLike) else given)
    start = list(islice(items, 1))
    return start[0] if start else None, chain(start, items)


class Files(Source):
    """The files and folders that the user named. Folders lose the files that are `left_out`."""

    def __init__(self, given: list[Path], reader: Reader, left_out: Iterable[Path] = ()) -> None:
        self._reader, self._markup, skipped = reader, dict(_MARKUP), set(map(real_path, left_out))
        self.files = [file for path in given for file in _files_at(path, skipped)]
        self.name = inputs.display_name(given[0]) if len(given) == 1 else "the corpus"
        self.location = None if any(map(is_stream, given)) else [str(path.absolute()) for path in given]

    def read(self, share: Share) -> Iterator[Block]:
        """Small files go whole to one share each, and large ones are divided."""
        sizes = [0 if share == WHOLE else path.stat().st_size for path in self.files]
        large, loads = sum(sizes) / (4 * share.of), [0] * share.of
        for path, size in zip(self.files, sizes, strict=True):
            idlest = loads.index(min(loads))
            loads[idlest] += size * (size <= large)
            for member in open_members(path) if size > large or idlest == share.number else ():
                own = share if size > large else WHOLE
                if table_format(member, self._reader):
                    yield from table_blocks(self, open_table(member, self._reader), self._reader, own)
                elif self._reader.keeps_rows:
                    self.note_head(Table.head)
                    for text, _, rows in stretches_of(member, self._reader):
                        yield Block(text, aside=[rows])
                else:
                    self._check_content(member)
                    yield from self._text_blocks(member, own, None if inputs.is_compressed(path) else size)

    def _text_blocks(self, member: Member, share: Share, size: int | None) -> Iterator[Block]:
        """A plain UTF-8 file is shared by bytes, and any other by blocks."""
        if share != WHOLE and size and self._reader.encoding == ENCODING:
            member, share = _byte_range(member, size, share), WHOLE
        prompt = self._reader.by_row and self.is_pipe
        blocks = cut(utf8_pieces(member.name, member.pieces(BLOCK_BYTES, prompt), self._reader))
        for block in islice(blocks, share.number, None, share.of):
            # If the next block is another rank's, no window may reach from this one to our next.
            yield block if share == WHOLE else block._replace(text=block.text + b"\n")

    def _check_content(self, member: Member) -> None:
        if _VECTORS.match(member.start):
            raise DataError(f"{member.name} holds word vectors, not text. Move it out of the corpus.")
        for kind in [kind for kind, pattern in self._markup.items() if pattern.match(member.start)]:
            log.warning(f"{member.name} has markup, which will be learnt as words: {kind}. Strip it first.")
            del self._markup[kind]


def _files_at(path: Path, skipped: set[Path]) -> list[Path]:
    with inputs.reading(path):
        if path != STANDARD_STREAM and not os.path.exists(path):  # noqa: PTH110 (takes any string)
            raise DataError(f"Cannot read {str(path)[:200]}: there is no such file.")
        if not path.is_dir():
            return [path]
        found = list(_walk(path, skipped | {real_path(path)}))
    files = [file for file in found if not is_named_as_vectors(file)]
    if vectors := sorted(set(found) - set(files)):
        log.info("Left out %d file(s) named as models or vectors, such as %s.", len(vectors), vectors[0])
    if not files:
        raise DataError(f"The folder {path} has no files to read.")
    return files


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Each file once, however many links lead to it."""
    for path in sorted(folder.iterdir()):
        if inputs.is_hidden(Path(path.name)) or (real := real_path(path)) in seen:
            continue
        seen.add(real)
        if path.is_dir():
            yield from _walk(path, seen)
        elif path.is_file():
            yield path
        else:
            what = "a pipe or a device" if path.exists() else "a link to nothing"
            raise DataError(f"{path} is {what}, not a file. Move it out of the folder.")


def _byte_range(member: Member, size: int, share: Share) -> Member:
    file = member.stream
    start, end = (_boundary(file, size * (share.number + k) // share.of) for k in (0, 1))
    file.seek(start)
    pieces = (file.read(min(BLOCK_BYTES, end - at)) for at in range(start, end, BLOCK_BYTES))
    name = f"{member.name} (counting from byte {start:,})" if start else member.name
    return Member(name, io.BufferedReader(Pieces(pieces)))


def _boundary(file: io.BufferedIOBase, position: int) -> int:
    """The start of the next line or, failing one nearby, of the next token."""
    file.seek(position)
    while position and (text := file.read(1 << 20)):
        if gap := re.search(rb"\n", text) or re.search(rb"\s", text):
            return position + gap.end()
        position += len(text)
    return position
