"""An uncompressed .npz file whose arrays are read and checked one at a time."""

import math
import mmap
import os
import struct
import sys
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.matrices import is_finite
from w2v_hs.model.trained import Array, Sizes
from w2v_hs.storage.inputs import reading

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
        return _digest(archive)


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


class _Entry(NamedTuple):
    """Where an array lies in the file, and what it looks like."""

    dtype: np.dtype
    shape: tuple[int, ...]
    order: str
    start: int
    header_bytes: int
    size: int
    checksum: int


class Archive(Mapping[str, np.ndarray]):
    """Reads and checks an array when it is first used, so a query pays only for what it needs.

    The file stays open, so its arrays can still be read after it is deleted or another takes its name.
    A file that is no such archive raises what its parsers raise.
    """

    def __init__(self, path: Path, mapped: bool) -> None:
        self._path = path
        self._arrays: dict[str, np.ndarray] = {}
        self._memory: np.ndarray | None = None
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            self.digest = _digest(archive)
            self.entries = {own.filename.removesuffix(".npy"): _locate(file, own) for own in archive.filelist}
            if mapped:
                self._memory = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
            elif sys.platform == "win32":  # where nobody could replace a file that we kept open
                self._memory = _aligned_bytes(file.seek(0, os.SEEK_END))
                file.seek(0)
                file.readinto(self._memory.data)
            else:
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            array = self.read(name)
            if not self._makes_sense(name, array):
                raise self._fault(name)
            self._arrays[name] = array
        return self._arrays[name]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the arrays themselves, and needs no file."""
        return dict, (dict(self),)

    def declare(self, declared: dict[str, Array], sizes: Sizes) -> None:
        """Check now that the file has just these arrays, in their shapes, and their content later."""
        self._declared, self._sizes = declared, sizes
        for name in self.entries.keys() | {name for name, array in declared.items() if not array.optional}:
            array, entry = declared[name], self.entries[name]
            lengths = zip(array.shape, entry.shape, strict=True)
            shape = tuple(sizes.get(size, own) if isinstance(size, str) else size for size, own in lengths)
            if (entry.dtype.str, entry.shape) != (array.dtype, shape):
                raise self._fault(name)

    def read(self, name: str) -> np.ndarray:
        """The array, read-only, checked against its checksum alone."""
        entry = self.entries[name]
        if self._memory is None:
            stored = _aligned_bytes(entry.size)
            checksum = self._fill(stored, entry.start)
        else:
            stored = self._memory[entry.start : entry.start + entry.size]
            checksum = zlib.crc32(stored.data)
        if checksum != entry.checksum:
            raise self._fault(name)
        array = np.frombuffer(stored.data.toreadonly(), entry.dtype, offset=entry.header_bytes)
        return array.reshape(entry.shape, order=entry.order)  # type: ignore[call-overload]

    def _fill(self, buffer: np.ndarray, start: int) -> int:
        """Returns the checksum, which this thread sums while others read ahead."""

        def read_block(at: int) -> memoryview:
            block = buffer[at : at + _BLOCK_BYTES].data
            with reading(self._path):
                return block[: os.preadv(self._descriptor, [block], start + at)]

        checksum = 0
        readers = min(thread_count(), _MAX_READERS)
        for block in map_ahead(read_block, range(0, len(buffer), _BLOCK_BYTES), readers):
            checksum = zlib.crc32(block, checksum)
        return checksum

    def _makes_sense(self, name: str, array: np.ndarray) -> bool:
        if array.dtype == np.float32 and array.size:
            return is_finite(np.atleast_2d(array))
        with suppress(UnicodeDecodeError):
            return bool(self._declared[name].check(array, self._sizes))
        return False

    def _fault(self, name: str) -> DataError:
        path = self._path
        if digest_of(path) == self.digest:
            return DataError(f"{path} is damaged: its {name} array is wrong. Restore it or train again.")
        return DataError(
            f"{path} was overwritten after it was loaded, before its {name} array had been read. "
            "Load it again. To replace a model that is in use, copy the new one beside it and rename that."
        )


def digest_of(path: Path) -> str | None:
    """A short text that changes with an archive's content, or None if there is no archive to read."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _digest(archive)
    return None


def _digest(archive: zipfile.ZipFile) -> str:
    return "".join(f"{member.CRC:08x}" for member in archive.filelist)


def _locate(file: IO[bytes], member: zipfile.ZipInfo) -> _Entry:
    file.seek(member.header_offset)
    start = file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), os.SEEK_CUR)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    header_bytes = file.tell() - start
    size = header_bytes + math.prod(shape) * dtype.itemsize
    if size != member.file_size or start + size > os.fstat(file.fileno()).st_size:
        raise ValueError("An array's shape disagrees with its size.")
    return _Entry(dtype, shape, "F" if fortran_order else "C", start, header_bytes, size, member.CRC)


def _aligned_bytes(size: int) -> np.ndarray:
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][:size]
