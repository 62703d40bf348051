"""Hidden files that one process holds at a time. The system lets go of one when its holder dies."""

import errno
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

_NAME_BYTES = 100  # of the 255 that most file systems allow
_NO_LOCKS = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL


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
        import fcntl

        try:  # NFS gives an exclusive lock only to a writer
            fcntl.flock(file, (fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno in _NO_LOCKS
    return True
