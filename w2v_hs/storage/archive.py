"""An uncompressed .npz file whose arrays are read and checked one at a time."""

import math
import mmap
import os
import struct
import sys
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from w2v_hs.machine import map_ahead, thread_count

_ALIGNMENT = 64  # .npy headers are a multiple of this, so an aligned member has aligned data
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra fields
_PADDING_FIELD = struct.Struct("<HH")  # an extra field's id and length
_ZIP64_FIELD_BYTES = 20
_BLOCK_BYTES = 1 << 22
_MAX_READERS = 4  # more only wait for the one thread that sums


def write_archive(file: IO[bytes], arrays: Mapping[str, np.ndarray]) -> str:
    """Returns the archive's digest."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            header = _LOCAL_HEADER.size + len(member.filename) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
            padding = -(archive.start_dir + header) % _ALIGNMENT
            member.extra = _PADDING_FIELD.pack(0xD935, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                write_array(stream, array)
        return _digest(archive.infolist())


def write_array(stream: IO[bytes], array: np.ndarray) -> None:
    """Write the .npy format."""
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(stream, header)
    write_numbers(stream, array)


def write_numbers(stream: IO[bytes], array: np.ndarray) -> None:
    """A block at a time, because matrices are often views of padded rows."""
    rows = max(1, _BLOCK_BYTES * len(array) // max(1, array.nbytes))
    for start in range(0, len(array), rows):
        stream.write(np.ascontiguousarray(array[start : start + rows]).view(np.uint8).ravel().data)


class Entry(NamedTuple):
    """Where an array lies in the file, and what it looks like."""

    dtype: np.dtype
    shape: tuple[int, ...]
    order: str
    start: int
    header_bytes: int
    checksum: int

    @property
    def size(self) -> int:
        return self.header_bytes + math.prod(self.shape) * self.dtype.itemsize


class Archive:
    """An open archive. A file that is no such archive raises what its parsers raise.

    The file stays open, so its arrays can still be read after it is deleted or another takes its name.
    """

    def __init__(self, path: Path, mapped: bool = False) -> None:
        self._memory: np.ndarray | None = None
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            self.digest = _digest(entries)
            self.members = {entry.filename.removesuffix(".npy"): _locate(file, entry) for entry in entries}
            if mapped:
                self._memory = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
            elif sys.platform == "win32":  # where nobody could replace a file that we kept open
                self._memory = _aligned_bytes(file.seek(0, os.SEEK_END))
                file.seek(0)
                file.readinto(self._memory.data)
            else:
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)

    def read(self, name: str) -> np.ndarray | None:
        """The array, read-only, or None if its bytes do not match their checksum."""
        member = self.members[name]
        if self._memory is None:
            stored = _aligned_bytes(member.size)
            checksum = self._fill(stored, member.start)
        else:
            stored = self._memory[member.start : member.start + member.size]
            checksum = zlib.crc32(stored.data)
        if checksum != member.checksum:
            return None
        array = np.frombuffer(stored.data.toreadonly(), member.dtype, offset=member.header_bytes)
        return array.reshape(member.shape, order=member.order)  # type: ignore[call-overload]

    def _fill(self, buffer: np.ndarray, start: int) -> int:
        """Returns the checksum, which this thread sums while others read ahead."""

        def read_block(at: int) -> memoryview:
            block = buffer[at : at + _BLOCK_BYTES].data
            return block[: os.preadv(self._descriptor, [block], start + at)]

        checksum = 0
        readers = min(thread_count(), _MAX_READERS)
        for block in map_ahead(read_block, range(0, len(buffer), _BLOCK_BYTES), readers):
            checksum = zlib.crc32(block, checksum)
        return checksum


def digest_of(path: Path) -> str:
    """A short text that changes with an archive's content, made without reading its arrays."""
    with zipfile.ZipFile(path) as archive:
        return _digest(archive.infolist())


def _digest(entries: Iterable[zipfile.ZipInfo]) -> str:
    return "".join(f"{entry.CRC:08x}" for entry in entries)


def _locate(file: IO[bytes], entry: zipfile.ZipInfo) -> Entry:
    file.seek(entry.header_offset)
    start = file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    member = Entry(dtype, shape, "F" if fortran_order else "C", start, file.tell() - start, entry.CRC)
    if member.size != entry.file_size or start + member.size > os.fstat(file.fileno()).st_size:
        raise ValueError("An array's shape disagrees with its size.")
    return member


def _aligned_bytes(size: int) -> np.ndarray:
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][:size]
