"""An uncompressed .npz file whose arrays are mapped into memory and checked one at a time."""

import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

_ALIGNMENT = 64  # .npy headers are a multiple of this, so an aligned member has aligned data
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra fields
_PADDING_FIELD = struct.Struct("<HH")  # an extra field's id and length
_ZIP64_FIELD_BYTES = 20
_BLOCK_BYTES = 1 << 22


def write_archive(file: IO[bytes], arrays: Mapping[str, np.ndarray]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            header = _LOCAL_HEADER.size + len(member.filename) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
            padding = -(archive.start_dir + header) % _ALIGNMENT
            member.extra = _PADDING_FIELD.pack(0xD935, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                write_array(stream, array)


def write_array(stream: IO[bytes], array: np.ndarray) -> None:
    """Write the .npy format, a block at a time because matrices are often views of padded rows."""
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(stream, header)
    rows = max(1, _BLOCK_BYTES * len(array) // max(1, array.nbytes))
    for start in range(0, len(array), rows):
        stream.write(np.ascontiguousarray(array[start : start + rows]).view(np.uint8).ravel().data)


class Member(NamedTuple):
    """An array whose shape and type are known, but whose bytes have not been read."""

    unchecked: np.ndarray
    stored: memoryview
    checksum: int

    def is_intact(self) -> bool:
        return zlib.crc32(self.stored) == self.checksum


def open_archive(path: Path, mapped: bool) -> dict[str, Member]:
    """Every array in the file. A file that is not such an archive raises what its parsers raise."""
    members = {}
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        memory = memoryview(
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else path.read_bytes()
        )
        for member in archive.infolist():
            lengths = _LOCAL_HEADER.unpack_from(memory, member.header_offset)
            start = file.seek(member.header_offset + _LOCAL_HEADER.size + sum(lengths))
            stored = memory[start : start + member.file_size]
            np.lib.format.read_magic(file)
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            array = np.frombuffer(stored, dtype, math.prod(shape), offset=file.tell() - start)
            array = array.reshape(shape, order="F" if fortran_order else "C")
            members[member.filename.removesuffix(".npy")] = Member(array, stored, member.CRC)
    return members
