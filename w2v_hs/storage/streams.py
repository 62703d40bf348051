"""Names that are no ordinary file: standard input and output, open descriptors, pipes and devices."""

import codecs
import errno
import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from w2v_hs.errors import DataError, printable

STANDARD_STREAM = Path("-")
_MAX_LINKS = 40
_PIECE_BYTES = 1 << 16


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


@contextmanager
def open_stream(path: Path) -> Iterator[IO[bytes]]:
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

    return Relay(show, terminal=True)


class Relay(io.RawIOBase):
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


def paths_among(*arguments: object) -> list[Path]:
    return [Path(argument) for argument in arguments if isinstance(argument, str | os.PathLike)]
