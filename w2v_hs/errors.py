"""What w2v-hs tells its caller: exceptions, the log and progress, with users' words shown safely."""

import logging
import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

log = logging.getLogger("w2v_hs")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Error(Exception):
    """The base of every error that w2v-hs raises on purpose."""


class DataError(Error):
    """A file, a corpus or a model cannot be used, or an output cannot be written."""


class SettingsError(Error, ValueError):
    """An option is out of range, or contradicts another."""


class DivergedError(Error):
    """Training blew up."""


class UnknownWordError(Error, KeyError):
    """A word has no vector."""

    def __init__(self, word: str, suggestions: Sequence[str] = (), advice: str = "") -> None:
        super().__init__(word, suggestions, advice)
        self.word, self.suggestions, self._advice = word, list(suggestions), advice

    def __str__(self) -> str:
        hint = f" Did you mean {', '.join(map(repr, self.suggestions))}?" if self.suggestions else ""
        return f"{self.word!r} is not in the vocabulary.{hint} {self._advice}".rstrip()


class Interrupted(KeyboardInterrupt):
    """Training stopped on Ctrl-C or another signal. `checkpoint` is the file to resume from."""

    def __init__(self, checkpoint: Path, needs_corpus: bool, mpi: bool) -> None:
        super().__init__(checkpoint, needs_corpus, mpi)
        self.checkpoint, self._arguments = checkpoint, " CORPUS" * needs_corpus + " --mpi" * mpi

    def __str__(self) -> str:
        command = command_line("w2v-hs", "resume", self.checkpoint) + self._arguments
        return f"The run is saved. Finish it with: {command}"


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters escaped, bar those to `keep`, so that it cannot give commands."""
    return _CONTROLS.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def command_line(*arguments: object) -> str:
    """The arguments, quoted so that the user can paste them into this system's shell."""
    words = map(str, arguments)
    if os.name == "nt":
        return " ".join(word if re.fullmatch(r"[-\w.:/\\]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)


def check_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise Error(f"{purpose} needs {module}. Install the extra w2v-hs[{extra}], or: pip install {module}")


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
