"""Opening what users give us: files, archives and pipes, as bytes or as checked text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.settings import ENCODING
from w2v_hs.storage.streams import STANDARD_STREAM

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh[1-9]1AY&SY",
    ".xz": rb"\xfd7zXZ\x00",
    ".zip": rb"PK\x03\x04",
    ".zst": rb"\x28\xb5\x2f\xfd",
    ".tar": rb"(?s).{257}ustar(  )?\x00",
}
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)

# Bad bytes decode to NUL, which no text holds, so that one search finds both and gives the line.
codecs.register_error("w2v_hs.nul", lambda error: ("\0", error.end))


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*COMPRESSORS, ".zip")


def plain_name(path: Path) -> Path:
    """The path without a compression suffix."""
    return path.with_suffix("") if is_compressed(path) else path


def is_hidden(relative: Path | PurePosixPath) -> bool:
    """Whether a file inside a folder or an archive is one that a file manager leaves there unseen."""
    return any(
        part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini") for part in relative.parts
    )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn a failure to read into an error that names the file."""
    try:
        yield
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"Cannot read {name}: {reason}.") from error


def open_members(path: Path) -> Generator[tuple[str, io.BufferedIOBase]]:
    """The name and the decompressed bytes of a file, or of each file in a zip archive in sorted order."""
    name, suffix = display_name(path), path.suffix.lower()
    with reading(name), ExitStack() as stack:
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            for member in sorted(archive.infolist(), key=lambda member: PurePosixPath(member.filename)):
                if member.flag_bits & 1:
                    raise DataError(f"{name} needs a password. Unpack it first.")
                if not member.is_dir() and not is_hidden(PurePosixPath(member.filename)):
                    with archive.open(member) as stream:
                        yield _refuse_packed(f"{name}/{member.filename}", stream)
        elif path == STANDARD_STREAM:
            yield _refuse_packed(name, stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False)))
        else:
            yield _refuse_packed(name, stack.enter_context(COMPRESSORS.get(suffix, open)(path, "rb")))


def _refuse_packed(name: str, stream: Any) -> tuple[str, io.BufferedIOBase]:
    start = stream.peek(512)
    for suffix, signature in _SIGNATURES.items():
        if re.match(signature, start):
            renaming = (
                f", or give it a name that ends in {suffix}" if is_compressed(Path("x" + suffix)) else ""
            )
            raise DataError(f"{name} holds {suffix[1:]} data, not text. Unpack it first{renaming}.")
    return name, stream


def check_encoding(encoding: str) -> str:
    """The encoding's standard name."""
    try:
        "".encode(encoding)
    except LookupError:
        raise SettingsError(f"--encoding {encoding} is not a text encoding. Try utf-16 or gb18030.") from None
    return codecs.lookup(encoding).name


def decode(name: str, pieces: Iterable[bytes], encoding: str | None) -> Iterator[str]:
    """The text of the pieces, with plain newlines and no byte order marks.

    An encoding of None is for files that --encoding does not apply to, which are UTF-8.
    """
    advice = (
        "Name its encoding with --encoding (such as utf-16, cp1252 or gb18030), or save"
        if encoding
        else "Save"
    )
    encoding = encoding or ENCODING
    characters = codecs.getincrementaldecoder(check_encoding(encoding))("w2v_hs.nul")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    line = 1
    column = 0
    with reading(name):
        for piece in chain(pieces, [b""]):
            try:
                text = decoder.decode(piece, final=not piece)
            except UnicodeError as error:
                raise DataError(f"{name} has no byte order mark. Try --encoding {encoding}-le.") from error
            good = text.partition("\0")[0]
            last_newline = good.rfind("\n")
            line += good.count("\n", 0, last_newline + 1)
            column = len(good) - last_newline - 1 + (column if last_newline < 0 else 0)
            if len(good) < len(text):
                where = f"{name}, line {line:,}, column {column + 1:,}"
                raise DataError(f"{where}: not {encoding} text. {advice} it as UTF-8.")
            yield text.replace("\ufeff", "")  # files that were joined have one in the middle


def pieces_of(read: Callable[[int], bytes], size: int = 1 << 20) -> Iterator[bytes]:
    return iter(lambda: read(size), b"")


def read_line_batches(path: Path, encoding: str | None = None) -> Iterator[list[str]]:
    """Lines as soon as they arrive, so that a program at the other end of a pipe can wait for answers."""
    for name, stream in open_members(path):
        unfinished = [""]
        for text in decode(name, pieces_of(stream.read1), encoding):
            first, *others = text.split("\n")
            unfinished.append(first)
            if others:
                yield ["".join(unfinished), *others[:-1]]
                unfinished = others[-1:]
        if last := "".join(unfinished):
            yield [last]


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return list(chain.from_iterable(read_line_batches(path, encoding)))
