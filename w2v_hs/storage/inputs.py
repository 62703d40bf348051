"""Opening what users give us: files, archives and pipes."""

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
from compression import zstd
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple
lazy import fcntl

from w2v_hs.errors import DataError
from w2v_hs.settings import MAX_ROW_BYTES
from w2v_hs.storage.outputs import COMPRESSORS, STANDARD_STREAM
from w2v_hs.storage.reader import Reader, count_lines, plain_text, utf8_pieces

_UNPACK = "Unpack it first"
_FOREIGN = {
    rb"\x1f\x8b": f"holds gz data, not text. {_UNPACK}, or give it a name that ends in .gz",
    rb"BZh[1-9]1AY&SY": f"holds bz2 data, not text. {_UNPACK}, or give it a name that ends in .bz2",
    rb"\xfd7zXZ\x00": f"holds xz data, not text. {_UNPACK}, or give it a name that ends in .xz",
    rb"(?s)PK.{28}(\[Content_T|_rels/|xl/|docProps/|mimetype)": "is an office document. Save it as CSV",
    rb"PK\x03\x04": f"holds zip data, not text. {_UNPACK}, or give it a name that ends in .zip",
    rb"\x28\xb5\x2f\xfd": f"holds zst data, not text. {_UNPACK}, or give it a name that ends in .zst",
    rb"7z\xbc\xaf\x27\x1c": f"is a 7z archive. {_UNPACK}",
    rb"Rar!\x1a\x07": f"is a RAR archive. {_UNPACK}",
    rb"(?s).{257}ustar(  )?\x00": f"is a tar archive. {_UNPACK}",
    rb"%PDF-\d": "is a PDF document. Extract its text first",
    rb"\x93NUMPY": "is a NumPy array, which has no words. Use a .w2v, .vec or .bin file",
    rb"version https://git-lfs\S+\s+oid ": "is only a Git LFS pointer. Fetch the file with: git lfs pull",
    rb"\x80[\x02-\x05]": "is a Python pickle, which could run code, so w2v-hs never opens one. "
    "If gensim saved it, load it there and call save_word2vec_format",
}
_HIDDEN = re.compile(
    r"(?s)\..*|__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS|_(common_)?metadata|_(committed|started)_.*"
)
_DAMAGE = EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, NotImplementedError
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".bz2": bz2.BZ2Decompressor,
    ".xz": lzma.LZMADecompressor,
    # Large dumps are made with zstd --long=31.
    ".zst": partial(zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: 31}),
}
_PIECE_BYTES = 1 << 18


class Member(NamedTuple):
    """An open file, or one of the files in a zip archive."""

    name: str
    stream: Any

    @property
    def start(self) -> bytes:
        """Its first bytes, which are still there to be read."""
        return self.stream.peek(4096)[:4096]

    def pieces(self, size: int = 1 << 20, prompt: bool = False) -> Iterator[bytes]:
        """If `prompt`, bytes are handed on as soon as they arrive."""
        with suppress(ImportError, AttributeError, OSError):  # on Linux, a full pipe can give whole pieces
            if prompt:
                fcntl.fcntl(self.stream, fcntl.F_SETPIPE_SZ, size)
        with reading(self.name):
            yield from iter(lambda: (self.stream.read1 if prompt else self.stream.read)(size), b"")


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*COMPRESSORS, ".zip")


def plain_name(path: Path) -> Path:
    """The path without a compression suffix."""
    return path.with_suffix("") if is_compressed(path) else path


def is_hidden(relative: Path | PurePosixPath) -> bool:
    """Whether a file inside a folder or an archive is one that a file manager or Spark leaves there."""
    return any(map(_HIDDEN.fullmatch, relative.parts))


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn a failure to read into an error that names the file."""
    try:
        yield
    except (OSError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DataError(f"Cannot read {name}: {reason}.") from error


def open_members(path: Path) -> Generator[Member]:
    """A file, decompressed, or each file of a zip archive in sorted order."""
    name = display_name(path)
    with reading(name), ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            for entry in _entries(archive, name):
                with archive.open(entry) as stream:
                    yield _checked(Member(f"{name}/{entry.filename}", stream))
        else:
            source = sys.stdin.fileno() if path == STANDARD_STREAM else path
            file = stack.enter_context(open(source, "rb", closefd=path != STANDARD_STREAM))
            yield _checked(Member(name, _decompressed(file, path.suffix.lower())))


def _entries(archive: zipfile.ZipFile, name: str) -> list[zipfile.ZipInfo]:
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise DataError(f"{name} needs a password. {_UNPACK}.")
    entries = sorted(archive.infolist(), key=lambda entry: PurePosixPath(entry.filename))
    return [entry for entry in entries if not entry.is_dir() and not is_hidden(PurePosixPath(entry.filename))]


def _checked(member: Member) -> Member:
    for signature, what in _FOREIGN.items():
        if re.match(signature, member.start):
            raise DataError(f"{member.name} {what}.")
    return member


def read_one[Content](path: Path, read: Callable[[Member], Content]) -> Content:
    """What `read` makes of a file or, in a zip archive, of the only member that it accepts."""
    if path.suffix.lower() != ".zip":
        (content,) = map(read, open_members(path))
        return content
    accepted, refusals = [], []
    with reading(path), zipfile.ZipFile(path) as archive:
        entries = sorted(_entries(archive, str(path)), key=lambda entry: entry.file_size)
        for entry in entries:
            try:
                with archive.open(entry) as stream:
                    accepted.append(read(_checked(Member(f"{path}/{entry.filename}", stream))))
            except DataError as error:
                refusals.append(str(error))
            if len(accepted) > 1:
                break
    if len(accepted) == 1:
        return accepted[0]
    names = ", ".join(sorted(entry.filename for entry in entries)[:20]) or "nothing"
    advice = "Unpack the one that you want." if accepted else "".join(refusals[-1:])
    raise DataError(f"{path} holds {names}. {advice}")


def whole_lines(name: str, pieces: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """The pieces cut at line ends instead, each with the number of its first line."""
    unfinished, size, line = list[bytes](), 0, 1
    for piece in pieces:
        if end := piece.rfind(b"\n") + 1:
            yield b"".join([*unfinished, memoryview(piece)[:end]]), line
            unfinished, size, line = [], 0, line + count_lines(piece)
        unfinished.append(piece[end:])
        if (size := size + len(piece) - end) > MAX_ROW_BYTES:
            raise DataError(f"{name}, line {line:,}: over {MAX_ROW_BYTES:,} bytes, which is the limit.")
    if size:
        yield b"".join([*unfinished, b"\n"]), line


def stretches_of(member: Member, reader: Reader) -> Iterator[tuple[bytes, int, list[bytes]]]:
    """Whole lines, with the number of the first and, if the reader keeps rows, each as it was written."""
    pieces = utf8_pieces(member.name, member.pieces(), reader, verbatim=reader.keeps_rows)
    for text, line in whole_lines(member.name, pieces):
        if reader.keeps_rows:
            yield plain_text(text), line, text.removeprefix(codecs.BOM_UTF8 * (line == 1)).splitlines(True)
        else:
            yield text, line, []


def line_batches(member: Member, reader: Reader) -> Iterator[list[str]]:
    """The lines that are not blank, as soon as they arrive, so that a program can wait for their answers."""
    for text, _ in whole_lines(member.name, utf8_pieces(member.name, member.pieces(prompt=True), reader)):
        yield [*filter(None, map(str.strip, text.decode().split("\n")))]


def _decompressed(file: io.BufferedReader, suffix: str) -> Any:
    """A stream of the file's content, or the file itself if the suffix names no compression."""
    if suffix not in COMPRESSORS:
        return file
    if not file.peek(1):
        raise EOFError("it is empty")
    if suffix == ".gz":
        return gzip.open(file)
    return io.BufferedReader(Pieces(_every_stream(file, _DECOMPRESSORS[suffix])))


def _every_stream(file: IO[bytes], start_stream: Callable[[], Any]) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` would stop without an error at a later stream that is damaged."""
    decompressor = None
    while packed := file.read(_PIECE_BYTES):
        while decompressor or (packed := packed.lstrip(b"\0")):  # NULs may pad the streams
            decompressor = decompressor or start_stream()
            yield decompressor.decompress(packed, _PIECE_BYTES)
            packed = b""
            if decompressor.eof:
                packed, decompressor = decompressor.unused_data, None
            elif decompressor.needs_input:
                break
    if decompressor:
        raise EOFError("it ends in the middle of a stream")


class Pieces(io.RawIOBase):
    """Pieces of bytes as a stream."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
