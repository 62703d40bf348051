"""Writing files so that a failure never harms what was there."""

import gzip
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from w2v_hs.errors import DataError, SettingsError
from w2v_hs.storage.inputs import COMPRESSORS, STANDARD_STREAM, open_members, plain_name

_OWN_ENDINGS = ".w2v", ".npy", ".words.txt", ".metadata.tsv"
# Nothing, a header, a word with its count and code, or anything that ends in a decimal number.
_OWN_FIRST_LINE = re.compile(rb"(|\S+ \d+( [01]+)?|.*\d\.\d+(e[-+]\d+)?)\r?\n?")


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    if is_stream(path):
        return
    if path.suffix.lower() == ".zip":
        raise SettingsError(f"Cannot write {path}: compress with .gz, .bz2 or .xz.")
    with writing(path):
        if path.is_dir():
            raise DataError(f"{path} is a folder. Give the name of a file.")
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise SettingsError(f"{path} is also an input. Choose another output.")
        if not path.resolve().parent.is_dir():
            raise DataError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def could_be_ours(path: Path) -> bool:
    """Whether an existing output looks like an earlier run's, rather than like text that it would destroy."""
    if not path.is_file() or plain_name(path).name.endswith(_OWN_ENDINGS):
        return True
    with suppress(DataError):
        return all(_OWN_FIRST_LINE.fullmatch(stream.readline(1 << 20)) for _, stream in open_members(path))
    return False


def is_stream(path: Path) -> bool:
    """Whether this is standard output, a pipe or a device, which is written to and never replaced."""
    return path == STANDARD_STREAM or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turn a failure to write into an error that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {name}: {error.strerror or error}.") from error


@contextmanager
def create(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes appear at `path`, compressed if its suffix says so, only if the block succeeds."""
    suffix = path.suffix.lower()
    with writing("standard output" if path == STANDARD_STREAM else path), _destination(path) as file:
        if suffix == ".gz":  # digits barely compress, so higher levels take 8 times as long to save a tenth
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as compressed:
                yield cast(IO[bytes], compressed)
        elif suffix in COMPRESSORS:
            with COMPRESSORS[suffix](file, "wb") as compressed:
                yield compressed
        else:
            yield file


@contextmanager
def _destination(path: Path) -> Iterator[IO[bytes]]:
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(path):
        with path.open("wb") as file:
            yield file
    else:
        target = path.resolve()  # write through a symbolic link, not over it
        partial = target.with_name(f"{_partial_prefix(target)}{secrets.token_hex(4)}")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_files(path: Path) -> None:
    """Remove what a process that was killed while writing `path` left behind."""
    target = path.resolve()
    for sibling in target.parent.iterdir():
        if sibling.name.startswith(_partial_prefix(target)):
            sibling.unlink(missing_ok=True)


def _partial_prefix(target: Path) -> str:
    return f".{target.name}.partial-"
