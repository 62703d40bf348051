"""What a long job tells its `progress` callback."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """The state of a phase: "reading", "pilot", "regrouping", "subwords", or "epoch 2/5" and the like."""

    phase: str
    done: int  # tokens so far in this phase, or words while regrouping or fitting subwords
    total: int | None = None  # what `done` will reach, if known
    words_per_second: float | None = None
    loss: float | None = None  # the mean so far in this phase, in nats per prediction
    seconds_left: float | None = None  # until the last epoch ends
    learning_rate: float | None = None


Callback = Callable[[Progress], object]
OnProgress = Callable[[float], None]  # told the share of a step that is done. It may raise, to stop it


def ignore(progress: Progress | float) -> None:
    """The default callback."""


def unfailing(callback: Callback) -> Callback:
    """The callback, except that a report which cannot be shown, as in a closed pipe, is dropped."""

    def report(progress: Progress) -> None:
        with suppress(OSError):
            callback(progress)

    return report
