"""The exceptions that w2v-hs raises. Each message says what is wrong and what to do."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from w2v_hs.quoting import command_line, in_python


class Error(Exception):
    """The base of every error that w2v-hs raises on purpose."""

    in_shell: ClassVar = False
    """Messages are written with the command line's options. In Python they name keywords instead."""

    def __str__(self) -> str:
        return self._message() if self.in_shell else in_python(self._message())

    def _message(self) -> str:
        return Exception.__str__(self)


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

    def _message(self) -> str:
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
