"""The signals that end a job, and holding them back until its work is safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Terminals, schedulers and MPI launchers send these too. Each system has only some of them.
_OTHER_ENDINGS = "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGALRM", "SIGBREAK"


def handle_endings(handler: Callable[..., object]) -> dict[int, Any]:
    """Give the ending signals to a handler, and return their former ones.

    Beyond SIGINT and SIGTERM, a signal is left alone if it is ignored, as SIGHUP is under nohup,
    or if the program has its own use for it.
    """
    others = [getattr(signal, name) for name in _OTHER_ENDINGS if hasattr(signal, name)]
    free = [number for number in others if signal.getsignal(number) in (signal.SIG_DFL, interrupt)]
    return {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM, *free)}


def interrupt(*_: object) -> None:
    """A handler that makes a signal act as Ctrl-C does."""
    raise KeyboardInterrupt


class StopRequest:
    """Whether a signal has asked the job to stop."""

    def __init__(self) -> None:
        self.received = False
        self._at_once = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """In this block a signal only sets `received`, and it takes a second Ctrl-C to interrupt."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        former = handle_endings(self._handle) if on_main_thread else {}
        try:
            yield
        finally:
            for number, handler in former.items():
                signal.signal(number, handler)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Within `deferred`, a block that any signal interrupts, even one that came before it."""
        self._at_once = True
        try:
            if self.received:
                raise KeyboardInterrupt
            yield
        finally:
            self._at_once = False

    def _handle(self, number: int, _frame: object) -> None:
        # Only a person insists: a closing terminal, timeout and systemd all signal twice by themselves.
        insists = self.received and number == signal.SIGINT
        raises = insists or (self._at_once and not self.received)
        self.received = True
        if raises:
            raise KeyboardInterrupt
