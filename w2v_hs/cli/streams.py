"""Making the standard streams safe, whatever the shell has done to them."""

import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class _Unfailing:
    """A stream for messages, whose loss must never cost a run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


def prepare_streams() -> None:
    # A closed stream's number would go to the next file opened, and its text into that file. Each gets a
    # stand-in that is open the wrong way round, so that using it is still an error.
    for name, mode, flags in (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_RDONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode, errors="backslashreplace"))
    sys.stderr = _Unfailing(sys.stderr)
    if not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def finish_streams() -> None:
    """Drop what a failed write left in a buffer. Python would try it again on exit, and change the status."""
    sys.stdout = _Unfailing(sys.stdout)
