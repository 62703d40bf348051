"""When and where a run saves itself, so that neither a signal nor a full disk loses it."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from w2v_hs.errors import DataError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.quoting import command_line
from w2v_hs.signals import StopRequest
from w2v_hs.storage.locks import claim, hidden_beside, release
from w2v_hs.storage.model_file import save_model
from w2v_hs.storage.outputs import check_writable, remove_partial_file
from w2v_hs.storage.streams import real_path, writing
from w2v_hs.training.run import Output

_log = logging.getLogger(__name__)


def checkpoint_path(outputs: list[Output]) -> Path | None:
    """Beside the first output that is a file."""
    return next((Path(f"{output.path}.checkpoint") for output in outputs if not output.is_stream), None)


def check_no_checkpoint(path: Path) -> None:
    check_writable(path)
    if path.exists():
        raise DataError(
            f"{path} holds an unfinished run. Finish it with: {command_line('w2v-hs', 'resume', path)}\n"
            "To start afresh, delete it or choose another output."
        )


@contextlib.contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keep other runs from this file. They would overwrite each other's checkpoints and results."""
    lock = hidden_beside(real_path(path), "lock")
    with writing(path):
        held = claim(lock)
    if held is None:
        raise DataError(
            f"Another run is writing {path}. Wait for it, or choose another output. "
            "Tasks that are to share one run need --mpi, and under Slurm also srun --mpi=pmix."
        )
    try:
        yield
    finally:
        release(held, lock)


class Checkpoints:
    """With no path, a run is saved only to rescue it. `mode` is the widest permissions that it may get."""

    def __init__(self, path: Path | None, every: float, mode: int) -> None:
        self.path, self._every, self._mode = path, every, mode
        self.stop = StopRequest()
        self._last = time.monotonic()

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self._last >= self._every

    def save(self, model: TrainedModel | None) -> None:
        """A routine checkpoint, or for the ranks that do not write, None. A failure does not stop the run."""
        try:
            if model is not None and self.path is not None:
                save_model(model, self.path, self._mode)
        except DataError as error:
            _log.warning("%s Training goes on without this checkpoint.", error)
        self._last = time.monotonic()

    def rescue(self, model: TrainedModel) -> Path:
        """Save the run in the first place that works. The error, if none does, says what is left."""
        errors = []
        for path in self._places():
            try:
                save_model(model, path, self._mode)
            except DataError as error:
                errors.append(error)
            else:
                return path
        kept = self.path is not None and self.path.exists()
        left = f"The last checkpoint is still in {self.path}." if kept else "The run is lost."
        raise DataError(f"{errors[0]} No other folder would take it. {left}")

    def remove(self) -> None:
        if self.path is not None:
            with contextlib.suppress(OSError, DataError):
                self.path.unlink(missing_ok=True)
                remove_partial_file(self.path)

    def _places(self) -> Iterator[Path]:
        if self.path is not None:
            yield self.path
        name = f"{self.path.stem[:50] if self.path else 'model'}.{time.time_ns():x}.checkpoint"
        for folder in Path.cwd, Path.home, tempfile.gettempdir:
            with contextlib.suppress(OSError, RuntimeError):
                yield Path(folder(), name)
