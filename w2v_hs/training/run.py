"""What a run is to do and how far it has come, and saving that so that no signal or full disk loses it."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from w2v_hs.errors import DataError, Interrupted, command_line, log
from w2v_hs.learning import Totals
from w2v_hs.machine import StopRequest
from w2v_hs.model.trained import Trained
from w2v_hs.settings import CHECKPOINT_SECONDS, Threads, check_number
from w2v_hs.storage.exports import Output
from w2v_hs.storage.model_file import Origin, save_model
from w2v_hs.storage.outputs import ANYONE, check_writable, remove_partial_file, reserved, shared_mode
from w2v_hs.storage.reader import Reader


@dataclass(frozen=True)
class Run:
    """What was asked for. It never changes while the run lasts."""

    epochs: int = 0
    learning_rate: float = 0.0
    outputs: Sequence[Output] = ()
    checkpoint_every: float = CHECKPOINT_SECONDS
    reader: Reader = field(default_factory=Reader)
    threads: Threads = None  # None unless the user chose a number
    origin: Origin | None = None  # the file of the model that is being updated
    mode: int = ANYONE  # the widest permissions for a new output
    salt: int = 0
    """Above 0 in an update. It is mixed into the seed, so that no random choices repeat the first run's."""
    fits_nodes: bool = False  # True if the run began with word vectors but no nodes to go with them
    corpus: list[str] | None = None  # None if it cannot be read again by name
    validation: list[str] | None = None
    left_out: Sequence[str] = ()  # files that are no part of the corpus, even if they are in its folder
    counts_digest: str = ""
    order_digests: Sequence[int] = ()  # one for each rank's share
    resumed_from: Path | None = None

    @property
    def checkpoint(self) -> Path | None:
        """The one that is being resumed, or else a new one beside the first output that is a file."""
        beside = (Path(f"{output.path}.checkpoint") for output in self.outputs if not output.is_stream)
        return self.resumed_from or next(beside, None)


class Position(NamedTuple):
    step: int = 0  # how many steps of the plan are done
    chunk: int = 0  # how many chunks of the next step are done
    chunks: int = 1  # how many chunks the corpus is cut into
    totals: Totals = Totals()  # the loss on the chunks that are done


def to_json(run: Run, position: Position) -> dict[str, Any]:
    outputs = [o if o.is_stream else o._replace(path=str(Path(o.path).absolute())) for o in run.outputs]
    return asdict(replace(run, outputs=outputs, resumed_from=None)) | position._asdict()


def from_json(stored: dict[str, Any], checkpoint: Path) -> tuple[Run, Position]:
    try:
        position = Position(*(stored[name] for name in Position._fields))
        given = {own.name: stored[own.name] for own in fields(Run) if own.name in stored}
        given["outputs"] = [Output(*output) for output in stored["outputs"]]
        given["reader"] = Reader(**stored["reader"])
        given["origin"] = stored.get("origin") and Origin(**stored["origin"])
        run = replace(Run(**given), resumed_from=checkpoint)
        check_number("step", position.step, 0, 2 * run.epochs + 6)
        check_number("chunk", position.chunk, 0, position.chunks)
        return run, position._replace(totals=Totals(*position.totals))
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(f"{checkpoint} is damaged: it does not say where its run stopped.") from error


class Checkpoints:
    """With no path, a run is saved only to rescue it."""

    def __init__(self, run: Run, mpi: bool) -> None:
        self.path, self._run, self._mpi = run.checkpoint, run, mpi
        self._every = check_number("checkpoint_every", run.checkpoint_every, 0, kind=float)
        self._mode = run.mode & shared_mode(Path(own.path) for own in run.outputs if not own.is_stream)
        self.stop = StopRequest()
        self._last = time.monotonic()

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self._last >= self._every

    def save(self, model: Trained | None) -> None:
        """A routine checkpoint, or for the ranks that do not write, None. A failure does not stop the run."""
        try:
            if model is not None and self.path is not None:
                save_model(model, self.path, self._mode)
        except DataError as error:
            log.warning("%s Training goes on without this checkpoint.", error)
        self._last = time.monotonic()

    def interrupt(self, model: Trained) -> Interrupted:
        """Save the run, and return the exception that says how to finish it."""
        return Interrupted(self.rescue(model), self._run.corpus is None, self._mpi)

    def salvage(self, model: Trained) -> str:
        """Save a run that has failed, and return a sentence on what became of it."""
        try:
            path = command_line(self.rescue(model))
        except DataError as error:
            return str(error)
        return (
            f"The trained model is safe. Finish the run with w2v-hs resume {path}, "
            f"or save it as it stands with: w2v-hs export {path} -o FILE"
        )

    def rescue(self, model: Trained) -> Path:
        """Save the run in the first place that works. The error, if none does, says what is left."""
        errors = []
        for path in self._places():
            try:
                save_model(model, path, self._mode)
                return path
            except DataError as error:
                errors.append(error)
        kept = self.path is not None and self.path.exists()
        left = f"The last checkpoint is still in {self.path}." if kept else "The run is lost."
        raise DataError(f"{errors[0]} No other folder would take it. {left}")

    def finish(self, model: Trained, checkpoint: Callable[[], Trained]) -> None:
        """Try every output, files first. If one stays unwritten, the run is kept as a checkpoint."""
        errors = []
        try:
            with self.stop.at_once():
                for output in sorted(self._run.outputs, key=lambda output: output.is_stream):
                    try:
                        with suppress(BrokenPipeError):  # the reader has all that it wants
                            output.write(model, self._run.mode, self._run.origin)
                    except DataError as error:
                        errors.append(str(error))
                    except Exception as error:
                        errors.append(f"{output.path}: {error!r}")
        except KeyboardInterrupt:
            raise self.interrupt(checkpoint()) from None
        if errors:
            raise DataError("\n".join([*errors, self.salvage(checkpoint())]))
        if self.path is not None:
            with suppress(OSError, DataError):
                self.path.unlink(missing_ok=True)
                remove_partial_file(self.path)

    def _places(self) -> Iterator[Path]:
        if self.path is not None:
            yield self.path
        name = f"{self.path.stem[:50] if self.path else 'model'}.{time.time_ns():x}.checkpoint"
        for folder in Path.cwd, Path.home, tempfile.gettempdir:
            with suppress(OSError, RuntimeError):
                yield Path(folder(), name)


def reserve_outputs(run: Run, inputs: list[Path], locks: ExitStack) -> None:
    """Check the outputs, and keep other runs from them. Those would overwrite our checkpoint and result."""
    for output in run.outputs:
        output.check(inputs, run.origin)
        if not output.is_stream:
            locks.enter_context(reserved(Path(output.path)))
    if not run.resumed_from and (path := run.checkpoint):
        check_writable(path)
        if path.exists():
            command = command_line("w2v-hs", "resume", path)
            raise DataError(
                f"{path} holds an unfinished run. Finish it with: {command}\n"
                "To start afresh, delete it or choose another output."
            )
