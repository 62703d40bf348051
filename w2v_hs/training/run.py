"""What a run is to do, and how far it has come. A checkpoint stores both beside the model, as JSON."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from w2v_hs.corpus.labels import Labelling
from w2v_hs.errors import DataError
from w2v_hs.settings import CHECKPOINT_SECONDS, ENCODING, STRICT, check_number
from w2v_hs.storage.exports import Output
from w2v_hs.storage.model_file import Origin
from w2v_hs.storage.outputs import ANYONE
from w2v_hs.storage.reader import Reader


class Totals(NamedTuple):
    """Sums over examples. `decisions` counts logistic regressions: an untrained one loses log 2."""

    loss: float = 0.0
    predictions: int = 0
    decisions: int = 0

    @classmethod
    def sum(cls, parts: Iterable["Totals"]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def mean_loss(self) -> float | None:
        return self.loss / self.predictions if self.predictions else None


@dataclass(frozen=True)
class Run:
    """What was asked for. It never changes while the run lasts."""

    epochs: int
    learning_rate: float
    outputs: Sequence[Output] = ()
    checkpoint_every: float = CHECKPOINT_SECONDS
    encoding: str = ENCODING
    encoding_errors: str = STRICT
    columns: Sequence[str] = ()
    separator: str | None = None
    threads: int | None = None
    """None unless the user chose a number."""
    origin: Origin | None = None
    """The file of the model that is being updated."""
    mode: int = ANYONE
    """The widest permissions for a new output."""
    pilot: bool = False
    warm_start: bool = True
    """Whether to shorten the pilot's word vectors. Those that the user gave are kept whole."""
    settle: bool = False
    """Whether to end by blending the vectors with where they began, as an update does."""
    salt: int = 0
    """Mixed into the seed, so that an update does not repeat the first run's random choices."""
    corpus: list[str] | None = None
    """None if it cannot be read again by name."""
    validation: list[str] | None = None
    left_out: Sequence[str] = ()
    """Files that are no part of the corpus, even if they are in its folder."""
    counts_digest: str = ""
    order_digests: Sequence[int] = ()
    """One for each rank's share."""
    resumed_from: Path | None = None
    labelling: Labelling | None = None
    """Only a classifier's run has one."""

    @property
    def reader(self) -> Reader:
        return Reader.of(self.columns, self.separator, self.encoding, self.encoding_errors)


@dataclass(frozen=True)
class Position:
    step: int = 0
    """How many steps of the plan are done."""
    chunk: int = 0
    """How many chunks of the next step are done."""
    chunks: int = 1
    """How many chunks the corpus is cut into."""
    totals: Totals = Totals()  # noqa: RUF009 (a tuple)
    """The loss on the chunks that are done."""


def to_json(run: Run, position: Position) -> dict[str, Any]:
    outputs = [output.absolute() for output in run.outputs]
    return asdict(replace(run, outputs=outputs, resumed_from=None)) | asdict(position)


def from_json(stored: dict[str, Any], checkpoint: Path) -> tuple[Run, Position]:
    try:
        rest = dict(stored)
        position = Position(**{field.name: rest.pop(field.name) for field in fields(Position)})
        rest["origin"] = rest.get("origin") and Origin(**rest["origin"])
        rest["labelling"] = rest.get("labelling") and Labelling(*rest["labelling"])
        rest["outputs"] = [Output(*output) for output in rest["outputs"]]
        run = replace(Run(**rest), resumed_from=checkpoint)
        check_number("step", position.step, 0, 2 * (run.pilot + run.epochs) + run.settle + 2)
        check_number("chunk", position.chunk, 0, position.chunks)
        return run, replace(position, totals=Totals(*position.totals))
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(f"{checkpoint} is damaged: it does not say where its run stopped.") from error
