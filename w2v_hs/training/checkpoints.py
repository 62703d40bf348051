"""When and where a run saves itself, so that neither a signal nor a full disk loses it."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from w2v_hs.errors import DataError, Interrupted
from w2v_hs.model.trained import TrainedModel
from w2v_hs.quoting import command_line
from w2v_hs.settings import check_number
from w2v_hs.signals import StopRequest
from w2v_hs.storage.model_file import save_model
from w2v_hs.storage.outputs import remove_partial_file, shared_mode
from w2v_hs.training.run import Run

_log = logging.getLogger(__name__)


class Checkpoints:
    """With no path, a run is saved only to rescue it."""

    def __init__(self, path: Path | None, run: Run, mpi: bool) -> None:
        self.path, self._needs_corpus, self._mpi = path, run.corpus is None, mpi
        self._every = check_number("checkpoint_every", run.checkpoint_every, 0, kind=float)
        self._mode = run.mode & shared_mode(
            Path(output.path) for output in run.outputs if not output.is_stream
        )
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

    def interrupt(self, model: TrainedModel) -> Interrupted:
        """Save the run, and return the exception that says how to finish it."""
        return Interrupted(self.rescue(model), self._needs_corpus, self._mpi)

    def salvage(self, model: TrainedModel) -> str:
        """Save a run that has failed, and return a sentence on what became of it."""
        try:
            path = command_line(self.rescue(model))
        except DataError as error:
            return str(error)
        return (
            f"The trained model is safe. Finish the run with w2v-hs resume {path}, "
            f"or save it as it stands with: w2v-hs export {path} -o FILE"
        )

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
