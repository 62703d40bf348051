"""Standard error: notes, errors and the progress bar."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from w2v_hs.progress import Callback, Progress, ignore
from w2v_hs.quoting import printable

_log = logging.getLogger("w2v_hs")
_bar: Any = None


def say(message: str) -> None:
    _log.error("%s", message)


def note(message: str) -> None:
    """Like `say`, but --quiet silences it."""
    _log.info("%s", message)


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with _bar.external_write_mode(sys.stderr) if _bar is not None else nullcontext():
            print(printable(record.getMessage(), keep="\n"), file=sys.stderr, flush=True)


def show_notes() -> None:
    _log.handlers, _log.propagate = [_Printer()], False
    _log.setLevel(logging.INFO)


def silence(everything: bool) -> None:
    """Hide notes and the bar, and perhaps warnings and errors too."""
    _log.setLevel(logging.CRITICAL if everything else max(_log.level, logging.WARNING))


@contextmanager
def progress_bar() -> Iterator[Callback]:
    """A bar on a terminal, and otherwise nothing."""
    try:
        yield _draw if sys.stderr.isatty() and _log.isEnabledFor(logging.INFO) else ignore
    finally:
        _close()


def _draw(progress: Progress) -> None:
    from tqdm import tqdm

    global _bar
    if _bar is None or _bar.desc != progress.phase:
        _close()
        layout = "{desc} {percentage:3.0f}%|{bar}|" if progress.total else "{desc}: {n_fmt} tokens"
        _bar = tqdm(
            desc=progress.phase,
            total=progress.total,
            bar_format=layout + "{unit}",
            unit="",
            unit_scale=True,
            leave=False,
            miniters=0,
            dynamic_ncols=True,
        )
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
