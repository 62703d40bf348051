"""Writing files so that a failure never harms what was there, and telling files from pipes and devices.

A hidden file beside the output is held by one process at a time. The system lets go when its holder dies.
"""

import bz2
import codecs
import errno
import gzip
import io
import lzma
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
lazy import fcntl

from w2v_hs.errors import DataError, SettingsError, printable

STANDARD_STREAM = Path("-")
_MAX_LINKS = 40
ANYONE = 0o666
COMPRESSORS: dict[str, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    # Digits barely compress, so higher levels of gzip take 8 times as long to save a tenth.
    ".gz": lambda file: gzip.GzipFile("", "wb", 1, file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
    ".zst": partial(zstd.ZstdFile, mode="wb"),
}
_WAIT_SECONDS = 0.05
_PIECE_BYTES = 1 << 16
_NAME_BYTES = 100  # of the 255 that most file systems allow
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL


def real_path(path: Path) -> Path:
    """The absolute path with no links in it. Unlike `Path.resolve`, this does not raise on a loop."""
    return Path(os.path.realpath(path))


def descriptor_of(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    with suppress(OSError):  # raised at the first name that is no link
        for _ in range(_MAX_LINKS):
            path = real_path(path.parent) / path.name
            if found := re.fullmatch(rf"/(?:dev|proc/{os.getpid()}(?:/task/\d+)?)/fd/(\d+)", str(path)):
                return int(found[1])
            path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Whether this is something to read once or to write to in place, rather than a file to replace."""
    if path == STANDARD_STREAM or descriptor_of(path) is not None:
        return True
    with suppress(OSError):
        return stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR)
    return False


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turn a failure to write into an error that names the file.

    The reader of standard output, such as head, may leave when it likes. That raises BrokenPipeError.
    """
    try:
        yield
    except OSError as error:
        standard = isinstance(name, Path) and (name == STANDARD_STREAM or descriptor_of(name) == 1)
        if standard and error.errno in (errno.EPIPE, errno.EINVAL if os.name == "nt" else errno.EPIPE):
            raise BrokenPipeError from error
        where = "standard output" if standard else name
        raise DataError(f"Cannot write {where}: {error.strerror or error}.") from error


def paths_among(*arguments: object) -> list[Path]:
    return [Path(argument) for argument in arguments if isinstance(argument, str | os.PathLike)]


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    with writing(path):
        if is_stream(path):
            if (descriptor := 1 if path == STANDARD_STREAM else descriptor_of(path)) is not None:
                os.write(descriptor, b"")
            return
        if path.suffix.lower() == ".zip":
            raise SettingsError(f"Cannot write {path}: compress with .gz, .bz2 or .xz.")
        if existing := _status(path):
            if stat.S_ISDIR(existing.st_mode):
                raise DataError(f"{path} is a folder. Give the name of a file.")
            sources, parents = filter(os.path.exists, inputs), real_path(path).parents
            if any(path.samefile(source) or real_path(source) in parents for source in sources):
                raise SettingsError(f"{path} is also an input. Choose another output.")
        if not real_path(path).parent.is_dir():
            raise DataError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    remove_partial_file(path)


def remove_partial_file(path: Path) -> None:
    """Remove what a process left that was killed while writing `path`. This also tries the folder."""
    draft = hidden_beside(real_path(path), "partial")
    with writing(path):
        if file := claim(draft):
            release(file, draft)


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keep other runs from an output for as long as the block lasts."""
    with writing(path):
        held = claim(lock := hidden_beside(real_path(path), "lock"))
    if held is None:
        raise DataError(
            f"Another run is writing {path}. Wait for it, or choose another output. "
            "Tasks that are to share one run need --mpi, and under Slurm also srun --mpi=pmix."
        )
    try:
        yield
    finally:
        release(held, lock)


def shared_mode(paths: Iterable[Path]) -> int:
    """The permissions for a new file that nobody may read who cannot read all of these."""
    mode = ANYONE
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            other_group = sys.platform != "win32" and status.st_gid != os.getegid()
            mode &= _for_another_group(status.st_mode) if other_group else status.st_mode
    return mode | stat.S_IRUSR | stat.S_IWUSR


@contextmanager
def create(path: Path, mode: int = ANYONE, check: Callable[[], None] = lambda: None) -> Iterator[IO[bytes]]:
    """A stream whose bytes appear at `path`, compressed if its suffix says so, only if the block succeeds.

    A new file gets `mode`, less the umask. An old one keeps its owner and permissions, and `check` may
    raise at the last moment to spare it.
    """
    suffix = path.suffix.lower()
    with writing(path), _open_stream(path) if is_stream(path) else _replacement(path, mode, check) as file:
        if suffix not in COMPRESSORS:
            yield file
            return
        with COMPRESSORS[suffix](file) as packer, io.BufferedWriter(_Relay(packer.write)) as buffered:
            yield buffered


@contextmanager
def _open_stream(path: Path) -> Iterator[IO[bytes]]:
    """A descriptor is used as it stands, so it appends if the shell opened it to append."""
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        yield _harmless(sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        descriptor = descriptor_of(path)
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
            yield _harmless(stream)


def _harmless(stream: IO[bytes]) -> Any:
    """On a terminal, control characters are shown as text."""
    if not stream.isatty():
        return stream
    decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode

    def show(piece: memoryview) -> None:
        text = printable(decode(bytes(piece)), keep="\t\n")
        stream.write(text.encode(sys.stdout.encoding, "backslashreplace"))
        stream.flush()

    return _Relay(show, terminal=True)


class _Relay(io.RawIOBase):
    """A stream that hands its bytes to a function, in pieces so small that Ctrl-C never waits long."""

    def __init__(self, receive: Callable[[memoryview], object], terminal: bool = False) -> None:
        self._receive, self._terminal = receive, terminal

    def isatty(self) -> bool:
        return self._terminal

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view = memoryview(data)
        for start in range(0, len(view), _PIECE_BYTES):
            self._receive(view[start : start + _PIECE_BYTES])
        return len(view)


@contextmanager
def _replacement(path: Path, mode: int, check: Callable[[], None]) -> Iterator[IO[bytes]]:
    """Writers of one name take turns, since each needs the same partial file."""
    target = real_path(path)  # write through a symbolic link, not over it
    draft, existing = hidden_beside(target, "partial"), _status(target)
    while not (file := claim(draft, 0o600 if existing else mode)):
        time.sleep(_WAIT_SECONDS)
    try:
        if existing:
            _copy_access(existing, file)
        yield file
        file.flush()
        os.fsync(file.fileno())
        check()
        if not is_at(file, draft):
            raise DataError(f"Cannot write {path}: another process is writing it too.")
        if sys.platform == "win32":
            file.close()  # Windows renames no open file
        draft.replace(target)
    finally:
        release(file, draft)


def _copy_access(status: os.stat_result, file: IO[bytes]) -> None:
    """As far as the system lets us: only root may give a file away, and some file systems have no owners."""
    if sys.platform == "win32":
        return
    for owner, group in (-1, status.st_gid), (status.st_uid, -1):
        with suppress(OSError):
            os.fchown(file.fileno(), owner, group)
    same_group = os.fstat(file.fileno()).st_gid == status.st_gid
    with suppress(OSError):
        os.fchmod(file.fileno(), status.st_mode if same_group else _for_another_group(status.st_mode))


def _for_another_group(mode: int) -> int:
    """The mode with the group's rights cut to those that everyone has."""
    return mode & (~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3)


def _status(path: Path) -> os.stat_result | None:
    """None if there is no such file. A loop of links, a closed folder or too long a name still raises."""
    with suppress(FileNotFoundError):
        return path.stat()
    return None


def hidden_beside(path: Path, purpose: str) -> Path:
    """A name for a helper file of `path`, which is short enough however long that one's is."""
    name = os.fsencode(path.name)
    start = name[:_NAME_BYTES].decode(errors="ignore")
    return path.with_name(f".{start}.{zlib.crc32(name):08x}.{purpose}")


def claim(path: Path, mode: int = 0o666) -> IO[bytes] | None:
    """Create and hold a file, in place of any that a dead process left. None if a living one holds it."""
    while True:
        try:
            file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        except FileExistsError:
            if not _remove_if_abandoned(path):
                return None
        else:
            if _lock(file) and is_at(file, path):
                return file
            file.close()  # another process took it for abandoned before we could lock it


def release(file: IO[bytes], path: Path) -> None:
    """Remove a claimed file, unless it has been renamed, and close it."""
    if sys.platform != "win32" and is_at(file, path):
        with suppress(OSError):
            path.unlink()  # while it is still locked, lest we remove the next holder's
    with suppress(OSError):
        file.close()
    if sys.platform == "win32":
        _remove_if_abandoned(path)


def is_at(file: IO[bytes], path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _remove_if_abandoned(path: Path) -> bool:
    if sys.platform == "win32":
        with suppress(PermissionError):  # which means that it is open
            path.unlink(missing_ok=True)
        return not path.exists()
    if path.is_symlink():
        path.unlink()
    with suppress(FileNotFoundError), path.open("r+b" if os.access(path, os.W_OK) else "rb") as file:
        if not _lock(file):
            return False
        if is_at(file, path):
            path.unlink()
    return True


def _lock(file: IO[bytes]) -> bool:
    """False if another holds the file. On a file system without locks, nobody seems to."""
    if sys.platform != "win32":
        try:  # NFS gives an exclusive lock only to a writer
            fcntl.flock(file, (fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno in _NO_LOCKS
    return True
