"""Names that are no ordinary file: standard input and output, open descriptors, pipes and devices."""

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from w2v_hs.errors import DataError

STANDARD_STREAM = Path("-")
_MAX_LINKS = 40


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
