"""One process's part in a run: check the paths, read, train and write."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import Callback, DataError, ignore, log, unfailing
from w2v_hs.learning import Parameters
from w2v_hs.model.spelling import Rules
from w2v_hs.model.trained import Trained
from w2v_hs.model.vectors import Vectors
from w2v_hs.settings import Threads, given_only
from w2v_hs.storage.exports import Output, Outputs, parse_outputs
from w2v_hs.storage.reader import Reading
from w2v_hs.text.blocks import Source
from w2v_hs.text.sources import open_source
from w2v_hs.text.spool import Census, EncodedCorpus, Spool
from w2v_hs.text.tokens import TokenStream, report_overlong
from w2v_hs.training.run import Checkpoints, Position, Run, reserve_outputs
from w2v_hs.training.team import Team, form_team
from w2v_hs.training.trainer import Start, Step, Trainer

_BLOCK_NUMBERS = 1 << 16
_TOKENS_PER_WORKER = 50_000  # a worker that saw fewer would not be worth merging


class Running(Reading, total=False):
    """output: a file or several. The run then writes checkpoints, and Ctrl-C raises `Interrupted`.
    format: that of every output, if not the one that its suffix names.
    validation: held-out data, whose loss is reported after each epoch.
    column, separator, encoding, encoding_errors: how to read the files.
    threads, mpi: who shares the work.
    checkpoint_every: in seconds.
    progress: called with a `Progress` many times a second, from this thread.
    """

    output: Outputs
    format: str | None
    validation: Any
    threads: Threads
    mpi: bool
    checkpoint_every: float | None
    progress: Callback


@dataclass
class Summary:
    """Facts about the run that made a model. Unlike its history, they are not saved."""

    tokens: int = 0
    dropped_tokens: int = 0  # the tokens of words outside the vocabulary
    words_without_context: int = 0
    workers: int = 1
    bytes_sent: int = 0  # what all the MPI ranks sent while merging
    seconds: dict[str, float] = field(default_factory=dict)
    """The time taken by "reading", "pilot", "regrouping", "epochs", "blending" and "total"."""
    outputs: list[Output] = field(default_factory=list)


class Job(ABC):
    """A kind of model subclasses this, to say how its data is read and what its steps are."""

    def __init__(self, data: Any, others: list[Path], running: Running, run: Run | None = None) -> None:
        """`others` are further files that the run reads. The keywords replace those of any earlier `run`."""
        given, run = given_only(**running), run or Run()
        self._data, self._others, self._validation = data, others, given.get("validation")
        changes = {name: given[name] for name in given.keys() & {"threads", "checkpoint_every"}}
        reading = {name: given[name] for name in given.keys() & Reading.__annotations__}
        outputs = parse_outputs(given.get("output"), given.get("format")) or run.outputs
        self.run = replace(run, outputs=outputs, reader=replace(run.reader, **reading), **changes)
        self.team = form_team(self.run.threads, given.get("mpi", False), bool(outputs))
        self.summary = Summary(outputs=[*outputs])
        self._progress = unfailing(given.get("progress", ignore))
        self._cleanup, self._began = ExitStack(), time.perf_counter()

    def open(self, data: Any, left_out: list[Path], is_held_out: bool) -> Source:
        return open_source(data, self.run.reader, left_out)

    @abstractmethod
    def read_as(self, model: Any, source: Any) -> EncodedCorpus:
        """Read a source with a model's own rules and vocabulary."""

    @abstractmethod
    def plan(self, model: Any, corpus: Any, held_out: Any) -> list[Step]:
        """Every step of the run. A checkpoint holds a position in this list, so it must not vary."""

    def hot_rows(self, n_nodes: int) -> int:
        """How many of the busiest rows each thread is to have its own copy of."""
        return 2048

    def complete(self, begin: Callable[[], Start]) -> Any:
        """Check every path, then `begin`, train and write. Returns the finished model."""
        with self.team.together(), self._cleanup:
            self._open_files()
            return self._train(begin())

    def resumed(self, checkpoint: Trained, position: Position) -> Start:
        corpus = self.read_as(checkpoint, self.source)
        before, now = self.run.order_digests, self.team.gather(corpus.order_digest)
        if corpus.counts_digest != self.run.counts_digest or (len(before) == len(now) and before != now):
            raise DataError(
                f"The text of {self.source.name} is not what this run began with. Give the original corpus, "
                "or use w2v-hs update to train the checkpoint on new text."
            )
        model = replace(checkpoint, arrays=dict(checkpoint.arrays), history=[*checkpoint.history])
        start = self.allocate(model, corpus, len(checkpoint.node_vectors))
        start.parameters.load(checkpoint)
        return start._replace(position=position)

    def read(self, source: Source, rules: Rules, keep_blank_lines: bool = False) -> CountedCorpus:
        """The spool goes beside the output: the temporary folder may be small, or be memory."""
        self.team.gather(None)  # the leader may have refused a path
        folder, began = self.run.checkpoint and self.run.checkpoint.absolute().parent, time.perf_counter()
        spool = self._cleanup.enter_context(closing(Spool(folder, keep_blank_lines)))
        counted = CountedCorpus(source, rules, spool, self.team, self._progress)
        self.summary.seconds.setdefault("reading", time.perf_counter() - began)
        return counted

    def allocate(self, model: Trained, corpus: EncodedCorpus, n_nodes: int) -> Start:
        """Give the model vectors of zeros."""
        workers = max(1, min(self.team.threads, corpus.size // _TOKENS_PER_WORKER))
        parameters = Parameters(model.n_inputs, n_nodes, model.settings.dim, workers, self.hot_rows(n_nodes))
        model.word_vectors, model.node_vectors = parameters.word_vectors, parameters.node_vectors
        return Start(model, parameters, corpus)

    def _open_files(self) -> None:
        run, left_out = self.run, [*map(Path, self.run.left_out), *self._others]
        self._held_out = None if self._validation is None else self.open(self._validation, left_out, True)
        held_out_files = [*self._held_out.files] if self._held_out else []
        held_out_location = self._held_out.location if self._held_out else None
        self.source = self.open(self._data, left_out + held_out_files, False)
        is_passing = any(own and own.location is None for own in (self.source, self._held_out))
        if is_passing and self.team.share.of > 1:
            raise DataError("Ranks cannot share a pipe or an iterable. Save it where all can read it.")
        left_out += [file for output in run.outputs if not output.is_stream for file in output.files]
        skipped = sorted({str(path.absolute()) for path in left_out})
        run = replace(run, threads=run.threads and self.team.threads, left_out=skipped)
        self.run = replace(run, corpus=self.source.location, validation=held_out_location)
        self._checkpoints = Checkpoints(self.run, self.team.share.of > 1)
        if self.team.is_leader:
            inputs = [*self.source.files, *held_out_files, *self._others]
            reserve_outputs(run, inputs, self._cleanup)

    def _train(self, start: Start) -> Trained:
        (model, parameters, corpus, _), team, summary = start, self.team, self.summary
        order_digests = team.gather(corpus.order_digest)
        run = self.run = replace(self.run, counts_digest=corpus.counts_digest, order_digests=order_digests)
        for output in run.outputs:
            output.check_holds(model.index.words, model.rules, getattr(model.settings, "subwords", False))
        plan = self.plan(model, corpus, self._held_out and self.read_as(model, self._held_out))
        trainer = Trainer(start, run, team, self._checkpoints, self._progress)
        with self._checkpoints.stop.deferred() if run.outputs else nullcontext():
            trainer.follow(plan)
            model = trainer.checkpoint().finished()
            if not model.learnt.any():
                raise DataError("Subsampling left no word with a context. Use --sample 0, or more text.")
            if team.is_leader and run.outputs:
                self._checkpoints.finish(model, trainer.checkpoint)
            # This also keeps the other ranks from dying of a signal while the leader writes.
            summary.workers = sum(team.gather(parameters.n_workers))
        summary.tokens, summary.dropped_tokens = corpus.tokens, corpus.tokens - int(corpus.counts.sum())
        summary.words_without_context = int((~model.learnt).sum())
        summary.bytes_sent = sum(team.gather(team.bytes_sent))
        summary.seconds |= {**trainer.seconds, "total": time.perf_counter() - self._began}
        return model


class CountedCorpus:
    """Every token's count. Drop it after `number`, whose result takes far less memory."""

    def __init__(self, source: Source, rules: Rules, spool: Spool, team: Team, progress: Callback) -> None:
        stream = TokenStream(source, rules, team.threads, team.share)
        self.spool, self._team, self.lexicon = spool, team, stream.lexicon
        self.census = Census.take(stream, progress, spool)
        if team.share.of > 1:
            lines = sum(team.gather(self.census.lines))
            parts = team.each((stream.lexicon.packed(), self.census.counts))
            self.census = replace(Census.combine(source.name, parts), lines=lines)
        sizes = np.sum(team.gather((stream.overlong, stream.overlong_bytes, stream.bytes)), axis=0)
        report_overlong(source.name, *sizes.tolist())

    def number(self, words: list[str]) -> EncodedCorpus:
        numbers, counts = self.lexicon.word_numbers(words), self.census.counts_of(words)
        lengths = self._team.gather(len(self.spool))
        return EncodedCorpus(self.spool, numbers, counts, self.census.tokens, lengths)

    def in_windows(self, words: list[str]) -> EncodedCorpus:
        """`number`, for a model that learns from the words around each word."""
        corpus = self.number(words)
        if not any(self._team.gather(corpus.has_context())):
            raise DataError(
                f"No line of {self.census.name} has two words of the vocabulary, so there is no context. "
                "Put a whole sentence or session on each line."
            )
        return corpus


def fill_at_random(matrix: np.ndarray, generator: np.random.Generator) -> None:
    for block in np.array_split(matrix, 1 + matrix.size // _BLOCK_NUMBERS):
        block[:] = random_start(generator, block.shape)


def random_start(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    start = generator.random(shape, np.float32)
    start -= 0.5
    start *= 2 / shape[1]
    return start


def shared_rows(vectors: Vectors, model: Trained) -> np.ndarray:
    """For each of the model's words, its row among the vectors, or -1. An exact spelling wins."""
    folded = {model.spelling.fold(word): row for row, word in reversed(list(enumerate(vectors.words)))}
    rows = np.array([vectors.index.numbers.get(word, folded.get(word, -1)) for word in model.index.words])
    log.info(f"The starting vectors cover {np.count_nonzero(rows >= 0):,} of the {len(rows):,} words.")
    return rows


def copy_rows(matrix: np.ndarray, rows: np.ndarray, model: Trained) -> None:
    shared = np.flatnonzero(rows >= 0)
    for some in np.array_split(shared, 1 + shared.size * matrix.shape[1] // _BLOCK_NUMBERS):
        model.word_vectors[some], model.learnt[some] = matrix[rows[some]], True
    model.history.append({"phase": "init-from", "words": len(shared)})
