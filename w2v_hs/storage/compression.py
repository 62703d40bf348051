"""Compressed files, read strictly. Python's own readers stop in silence at a damaged second stream."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from typing import IO, Any

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {".bz2": bz2.BZ2Decompressor, ".xz": lzma.LZMADecompressor}
_PIECE_BYTES = 1 << 18


def decompressed(file: io.BufferedReader, suffix: str) -> Any:
    """A stream of the file's content, or the file itself if the suffix names no compression."""
    if suffix not in COMPRESSORS:
        return file
    if not file.peek(1):
        raise EOFError("it is empty")
    if suffix == ".gz":
        return gzip.open(file)
    return io.BufferedReader(Pieces(_every_stream(file, _DECOMPRESSORS[suffix])))


def _every_stream(file: IO[bytes], start_stream: Callable[[], Any]) -> Iterator[bytes]:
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
