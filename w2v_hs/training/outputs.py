"""A run's outputs: checked and reserved before the work, and written or rescued after it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from w2v_hs.errors import DataError, command_line
from w2v_hs.model.trained import Trained
from w2v_hs.storage.outputs import check_writable, claim, hidden_beside, release
from w2v_hs.storage.streams import real_path, writing
from w2v_hs.training.run import Checkpoints, Run


@contextmanager
def reserved_outputs(run: Run, inputs: list[Path]) -> Iterator[None]:
    """Check the outputs, and keep other runs from them. Those would overwrite our checkpoint and result."""
    with ExitStack() as locks:
        for output in run.outputs:
            output.check(inputs, run.origin)
            if not output.is_stream:
                lock = hidden_beside(real_path(Path(output.path)), "lock")
                with writing(output.path):
                    held = claim(lock)
                if held is None:
                    raise DataError(
                        f"Another run is writing {output.path}. Wait for it, or choose another output. "
                        "Tasks that are to share one run need --mpi, and under Slurm also srun --mpi=pmix."
                    )
                locks.callback(release, held, lock)
        if not run.resumed_from and (path := run.checkpoint):
            _check_no_checkpoint(path)
        yield


def write_outputs(
    model: Trained, run: Run, checkpoints: Checkpoints, checkpoint: Callable[[], Trained]
) -> None:
    """Try every output, files first. If one stays unwritten, the run is kept as a checkpoint."""
    errors = []
    try:
        with checkpoints.stop.at_once():
            for output in sorted(run.outputs, key=lambda output: output.is_stream):
                try:
                    output.write(model, run.mode, run.origin)
                except BrokenPipeError:  # the reader has all that it wants
                    pass
                except Exception as error:
                    errors.append(str(error) if isinstance(error, DataError) else f"{output.path}: {error!r}")
    except KeyboardInterrupt:
        raise checkpoints.interrupt(checkpoint()) from None
    if errors:
        raise DataError("\n".join([*errors, checkpoints.salvage(checkpoint())]))
    checkpoints.remove()


def _check_no_checkpoint(path: Path) -> None:
    check_writable(path)
    if path.exists():
        raise DataError(
            f"{path} holds an unfinished run. Finish it with: {command_line('w2v-hs', 'resume', path)}\n"
            "To start afresh, delete it or choose another output."
        )
