"""The standard streams: notes, errors and the progress bar, whatever the shell has done to them."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, TextIO

lazy from tqdm import tqdm

from w2v_hs.errors import Progress, ignore, log, printable
from w2v_hs.settings import given_only

_SILENT_SECONDS = 20
_BAR_STYLE: Any = {"unit": "", "unit_scale": True, "leave": False, "miniters": 0, "dynamic_ncols": True}
_bar: Any = None

say = log.error
note = log.info  # which --quiet silences


class _Printer(logging.Handler):
    """Without a terminal, a routine note such as an epoch's loss only breaks a long silence."""

    _last = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        is_soon = record.created - self._last < _SILENT_SECONDS
        if is_soon and getattr(record, "is_routine", False) and not sys.stderr.isatty():
            return
        self._last = record.created
        with _bar.external_write_mode(sys.stderr) if _bar is not None else nullcontext():
            print(printable(record.getMessage(), keep="\n"), file=sys.stderr, flush=True)


def silence(everything: bool) -> None:
    """Hide notes and the bar, and perhaps warnings and errors too."""
    log.setLevel(logging.CRITICAL if everything else max(log.level, logging.WARNING))


def with_progress[Result](function: Callable[..., Result], *arguments: Any, **chosen: Any) -> Result:
    """Call it with the options that were given, and with a bar if there is a terminal to show one."""
    is_shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    try:
        return function(*arguments, progress=_draw if is_shown else ignore, **given_only(**chosen))
    finally:
        _close()


def _draw(progress: Progress) -> None:
    global _bar
    if _bar is None or _bar.desc != progress.phase:
        _close()
        layout = "{desc} {percentage:3.0f}%|{bar}|" if progress.total else "{desc}: {n_fmt} tokens"
        _bar = tqdm(desc=progress.phase, total=progress.total, bar_format=layout + "{unit}", **_BAR_STYLE)
    if progress.words_per_second and progress.loss and progress.seconds_left is not None:
        speed = tqdm.format_sizeof(progress.words_per_second)
        left = tqdm.format_interval(progress.seconds_left)
        _bar.unit = f" {speed} words/s, loss {progress.loss:.3f}, {left} left"
    _bar.update(progress.done - _bar.n)


def _close() -> None:
    global _bar
    if _bar is not None:
        _bar.close()
    _bar = None


class Unfailing:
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
    log.handlers, log.propagate = [_Printer()], False
    log.setLevel(logging.INFO)
    # A closed stream's number would go to the next file opened, and its text into that file. Each gets a
    # stand-in that is open the wrong way round, so that using it is still an error.
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            mode, flags = ("r", os.O_WRONLY) if name == "stdin" else ("w", os.O_RDONLY)
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode, errors="backslashreplace"))
    sys.stderr = Unfailing(sys.stderr)
    if not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
