"""When and where a run saves itself, so that neither a signal nor a full disk loses it."""

import contextlib
import logging
import shlex
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from w2v_hs.errors import DataError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.storage.model_file import save_model
from w2v_hs.storage.outputs import check_writable, is_stream, remove_partial_files
from w2v_hs.training.run import Output

_log = logging.getLogger(__name__)
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def checkpoint_path(outputs: list[Output]) -> Path | None:
    """Beside the first output that is a file."""
    return next((Path(f"{path}.checkpoint") for path, _ in outputs if not is_stream(Path(path))), None)


def check_no_checkpoint(path: Path) -> None:
    if path.exists():
        raise DataError(
            f"{path} holds an unfinished run. Finish it with: w2v-hs resume {shlex.quote(str(path))}\n"
            "To start afresh, delete it or choose another output."
        )
    check_writable(path)


class Checkpoints:
    """With no path, nothing is saved and Ctrl-C acts as usual."""

    def __init__(self, path: Path | None, every: float) -> None:
        self.path, self._every = path, every
        self.interrupted = False
        self._last = time.monotonic()

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self._last >= self._every

    @contextlib.contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """A first Ctrl-C or SIGTERM only sets `interrupted`. A second one raises KeyboardInterrupt."""

        def handle(*_: object) -> None:
            if self.interrupted:
                raise KeyboardInterrupt
            self.interrupted = True

        can_handle = self.path is not None and threading.current_thread() is threading.main_thread()
        handlers = {number: signal.signal(number, handle) for number in _SIGNALS if can_handle}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def save(self, model: TrainedModel | None) -> None:
        """A routine checkpoint, or for the ranks that do not write, None. A failure does not stop the run."""
        try:
            if model is not None and self.path is not None:
                save_model(model, self.path)
        except DataError as error:
            _log.warning("%s Training goes on without this checkpoint.", error)
        self._last = time.monotonic()

    def rescue(self, model: TrainedModel) -> Path:
        """Save the run in the first place that works. The error, if none does, says what is left."""
        assert self.path is not None
        try:
            save_model(model, self.path)
        except DataError as error:
            for folder in (Path.cwd, Path.home, tempfile.gettempdir):
                with contextlib.suppress(DataError, OSError, RuntimeError):
                    spare = Path(folder(), f"{self.path.stem}.{time.time_ns():x}.checkpoint")
                    save_model(model, spare)
                    return spare
            left = (
                f"The last checkpoint is still in {self.path}." if self.path.exists() else "The run is lost."
            )
            raise DataError(f"{error} No other folder would take it. {left}") from error
        return self.path

    def remove(self) -> None:
        if self.path is not None:
            with contextlib.suppress(OSError):
                self.path.unlink(missing_ok=True)
                remove_partial_files(self.path)
