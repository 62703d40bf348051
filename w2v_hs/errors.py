"""The exceptions that w2v-hs raises. Each message says what is wrong and what to do."""

import shlex
from collections.abc import Sequence
from pathlib import Path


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

    def __init__(self, word: str, suggestions: Sequence[str] = ()) -> None:
        super().__init__(word, suggestions)
        self.word, self.suggestions = word, list(suggestions)

    def __str__(self) -> str:
        hint = f" Did you mean {', '.join(map(repr, self.suggestions))}?" if self.suggestions else ""
        return f"{self.word!r} is not in the vocabulary.{hint}"


class Interrupted(KeyboardInterrupt):
    """Training stopped on Ctrl-C or SIGTERM. `checkpoint` is the file to resume from."""

    def __init__(self, checkpoint: Path, needs_corpus: bool, mpi: bool) -> None:
        super().__init__(checkpoint, needs_corpus, mpi)
        self.checkpoint, self._arguments = checkpoint, " CORPUS" * needs_corpus + " --mpi" * mpi

    def __str__(self) -> str:
        command = f"w2v-hs resume {shlex.quote(str(self.checkpoint))}{self._arguments}"
        return f"The run is saved. Finish it with: {command}"
