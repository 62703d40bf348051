"""What a run is to do and how far it has come. A checkpoint stores this beside the model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from w2v_hs.errors import DataError
from w2v_hs.settings import CHECKPOINT_SECONDS, ENCODING, check_number
from w2v_hs.storage.model_file import Origin
from w2v_hs.storage.outputs import ANYONE
from w2v_hs.storage.streams import is_stream
from w2v_hs.storage.vector_writer import choose_format, files_of


class Output(NamedTuple):
    path: str
    format: str

    @classmethod
    def of(cls, path: Path, format: str | None) -> Self:
        return cls(str(path), choose_format(path, format))

    @property
    def files(self) -> list[Path]:
        return files_of(Path(self.path), self.format)

    @property
    def is_stream(self) -> bool:
        return is_stream(Path(self.path))

    def absolute(self) -> Self:
        return self if self.is_stream else self._replace(path=str(Path(self.path).absolute()))


@dataclass
class Run:
    """All of it is plain JSON."""

    epochs: int
    learning_rate: float
    pilot: bool
    salt: int
    """Mixed into the seed, so that an update does not repeat the first run's random choices."""
    outputs: list[Output] = field(default_factory=list)
    checkpoint_every: float = CHECKPOINT_SECONDS
    encoding: str = ENCODING
    threads: int | None = None
    """If the user chose a number."""
    origin: Origin | None = None
    """The file of the model that is being updated."""
    mode: int = ANYONE
    """The widest permissions for a new output."""
    corpus: list[str] | None = None
    """None if it cannot be read again by name."""
    validation: list[str] | None = None
    left_out: list[str] = field(default_factory=list)
    """Files that are no part of the corpus, even if they are in its folder."""
    counts_digest: str = ""
    order_digests: list[int] = field(default_factory=list)
    """One for each rank's share."""
    stage: int = 0
    chunk: int = 0
    """How many of the stage's chunks are done."""
    chunks: int = 1
    """In the whole corpus."""
    totals: tuple[float, int, int] = (0.0, 0, 0)

    @classmethod
    def from_json(cls, stored: dict[str, Any], checkpoint: Path) -> Self:
        try:
            run = cls(**stored)
            run.outputs = [Output(*output) for output in run.outputs]
            run.origin = stored.get("origin") and Origin(**stored["origin"])
            check_number("stage", run.stage, 0, run.epochs + run.pilot)
            check_number("chunk", run.chunk, 0, run.chunks)
        except (TypeError, ValueError) as error:
            raise DataError(f"{checkpoint} is damaged: it does not say where its run stopped.") from error
        return run
