"""The model file, which is also the checkpoint file. docs/model-format.md describes it.

It is an uncompressed .npz file, whose arrays are read and checked one at a time.
"""

import json
import math
import mmap
import os
import struct
import sys
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from w2v_hs.errors import DataError
from w2v_hs.machine import map_ahead, thread_count
from w2v_hs.matrices import is_finite
from w2v_hs.model.subwords import Ngrams, Subwords
from w2v_hs.model.trained import Array, Sizes, Trained
from w2v_hs.model.vectors import Vectors, WordIndex, pack, unpack
from w2v_hs.storage.inputs import plain_name, reading
from w2v_hs.storage.outputs import ANYONE, create, real_path

Content = Trained | Vectors
FORMAT, VERSION = "w2v-hs", 3
_MANIFEST = "manifest"
_ALIGNMENT = 64  # .npy headers are a multiple of this, so an aligned member has aligned data
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra fields
_PADDING_FIELD = struct.Struct("<HH")  # an extra field's id and length
_ZIP64_FIELD_BYTES = 20
_BLOCK_BYTES = 1 << 22
_MAX_READERS = 4  # more only wait for the one thread that sums


@dataclass
class Origin:
    """The file that a model came from, as it was when we last read or wrote it."""

    path: str
    digest: str

    def check_unchanged(self, path: Path) -> None:
        """Refuse to write at `path` if that would undo another's change to this file."""
        if str(real_path(path)) == self.path and _digest_at(path) != self.digest and path.exists():
            raise DataError(
                f"{path} has changed since it was read, and writing it would undo that change. "
                "Start again from the new file, or choose another output."
            )


def save_model(content: Content, path: Path, mode: int = ANYONE, origin: Origin | None = None) -> None:
    manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(content, Trained):
        manifest |= {own.name: getattr(content, own.name) for own in fields(content) if own.name != "arrays"}
        manifest |= {"kind": content.KIND, "settings": asdict(content.settings)}
        arrays = {name: content.arrays[name] for name in content.declared() if name in content.arrays}
    else:
        arrays, subwords = {"words": pack(content.words), "word_vectors": content.matrix}, content.subwords
        arrays |= {"subword_keys": subwords.keys, "subword_vectors": subwords.matrix} if subwords else {}
        manifest |= {"settings": None, "ngrams": subwords and subwords.ngrams._asdict()}
    arrays = {_MANIFEST: np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays}
    with create(path, mode, lambda: origin.check_unchanged(path) if origin else None) as file:
        digest = _write_archive(file, arrays)
    if origin and origin.path == str(real_path(path)):
        origin.digest = digest


def is_model_file(path: Path) -> bool:
    """Whether a file is, or by its name should be, a model rather than another tool's vectors."""
    if plain_name(path).suffix.lower() in (".w2v", ".checkpoint"):
        return True
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(64)
    return start.startswith(b"PK") and f"{_MANIFEST}.npy".encode() in start


def load_model(path: Path, kinds: Iterable[type[Trained]], mapped: bool) -> tuple[Content, Origin]:
    if plain_name(path) != path:
        raise DataError(f"{path} is compressed, and a model is read in parts. Unpack it first.")
    with reading(path):
        path.open("rb").close()
    try:
        arrays = Archive(path, mapped)
        origin = Origin(str(real_path(path)), arrays.digest)
        manifest = json.loads(arrays.read(_MANIFEST).tobytes())
        del arrays.entries[_MANIFEST]  # it is none of the model's arrays
        if manifest["version"] > VERSION:
            raise DataError(f"{path} has model format {manifest['version']}, which is newer. Upgrade w2v-hs.")
        if manifest["settings"] is None:
            return _vectors_only(arrays, manifest["ngrams"]), origin
        manifest = _upgraded(manifest) if manifest["version"] < VERSION else manifest
        (kind,) = (kind for kind in kinds if manifest["kind"] == kind.KIND)
        stored = _fields_among(kind, manifest)
        stored["settings"] = kind.SETTINGS(**_fields_among(kind.SETTINGS, manifest["settings"]))
        stored["history"] = list(map(dict, manifest["history"]))
        model = kind(arrays=arrays, **stored)
        lengths = {name: entry.shape[0] for name, entry in arrays.entries.items()}
        arrays.declare(kind.declared(), model.sizes(lengths))
        return model, origin
    except DataError, MemoryError:
        raise
    except Exception as error:  # the zip, npy and JSON parsers each raise many kinds on damaged bytes
        raise DataError(f"{path} is damaged, cut short, or not a w2v-hs model.") from error


def _fields_among(kind: Any, stored: dict[str, Any]) -> dict[str, Any]:
    return {own.name: stored[own.name] for own in fields(kind) if own.name in stored}


def _vectors_only(arrays: Archive, stored_ngrams: dict[str, Any] | None) -> Vectors:
    n_words, dim = arrays.entries["word_vectors"].shape
    declared = {name: Trained.declared()[name] for name in ("words", "word_vectors")}
    if ngrams := Ngrams(**stored_ngrams).checked() if stored_ngrams else None:
        n_keys = 0 if ngrams.buckets else arrays.entries["subword_keys"].shape[0]
        declared["subword_keys"] = Array("<i8", [n_keys])
        declared["subword_vectors"] = Array(
            "<f4" if ngrams.buckets else "<f2", [ngrams.buckets or n_keys, dim]
        )
    arrays.declare(declared, {"words": n_words, "dim": dim})
    index = WordIndex(unpack(arrays["words"]))
    return Vectors(index, arrays["word_vectors"], ngrams and Subwords(ngrams, arrays))


def _upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 keep a model's kind and the facts of its data among its settings."""
    settings, run = manifest["settings"], manifest["run"]
    labels = settings.get("labels", "none")
    kind = "labels" if labels != "none" else "items" if settings.get("preset") == "items" else "words"
    if run is not None:
        if manifest["version"] == 1:  # a stage was two steps, such as an epoch and its validation
            run["step"] = 2 * run.pop("stage")
        label_column, _ = run.get("labelling") or (None, None)
        run["reader"] = {name: run[name] for name in ("encoding", "encoding_errors") if name in run}
        run["reader"] |= {"column": run.get("columns"), "aside": [label_column] if label_column else []}
        if kind == "labels":  # the labels were among the tokens whose order was summed
            run["order_digests"] = []
    facts = {"made_by": "0.1.0", "spelling_rules": 1, "kind": kind, "multi_label": labels == "several"}
    facts |= {name: settings[name] for name in ("spelling_rules", "label_separator") if name in settings}
    return facts | manifest


def _write_archive(file: IO[bytes], arrays: Mapping[str, np.ndarray]) -> str:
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
            are_floats = array.dtype == np.float32 and array.size
            if not (is_finite(array) if are_floats else self._declared[name].check(array, self._sizes)):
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

    def _fault(self, name: str) -> DataError:
        path = self._path
        if _digest_at(path) == self.digest:
            return DataError(f"{path} is damaged: its {name} array is wrong. Restore it or train again.")
        return DataError(
            f"{path} was overwritten after it was loaded, before its {name} array had been read. "
            "Load it again. To replace a model that is in use, copy the new one beside it and rename that."
        )


def _digest_at(path: Path) -> str | None:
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
