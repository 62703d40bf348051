"""The three ways into training: train, update and resume. Each checks, reads, trains and writes."""

import time
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from w2v_hs.corpus.sources import Corpus, Source
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import Rules
from w2v_hs.engine.table import Table
from w2v_hs.errors import DataError, Interrupted
from w2v_hs.machine import thread_count
from w2v_hs.model.trained import Phrase, TrainedModel
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import Vocabulary
from w2v_hs.progress import Callback, unfailing
from w2v_hs.quoting import command_line
from w2v_hs.settings import Settings, check_number
from w2v_hs.storage.model_file import save_model
from w2v_hs.storage.outputs import check_writable, shared_mode
from w2v_hs.storage.streams import is_stream
from w2v_hs.storage.vector_writer import check_words, write_vectors
from w2v_hs.training import starts
from w2v_hs.training.checkpoints import Checkpoints, check_no_checkpoint, checkpoint_path, reserved
from w2v_hs.training.peers import Peers
from w2v_hs.training.reading import Reading, Text, paths_to_record
from w2v_hs.training.run import Output, Run
from w2v_hs.training.trainer import Context, Trainer
from w2v_hs.training.updating import grown_model


@dataclass
class Summary:
    """Facts about the run that made a model. Unlike its history, they are not saved."""

    tokens: int = 0
    dropped_tokens: int = 0
    """Of words outside the vocabulary."""
    looks_like_prose: bool = False
    workers: int = 1
    bytes_sent: int = 0
    """By all MPI ranks, while merging."""
    seconds: dict[str, float] = field(default_factory=dict)
    """In "reading", "pilot", "regrouping", "epochs" and "total"."""
    outputs: list[Output] = field(default_factory=list)


class Inputs(NamedTuple):
    corpus: Corpus
    validation: Corpus | None
    others: list[Path]
    """Which no output may replace either."""
    checkpoint: Path | None = None
    """If resuming."""


class Job(ExitStack):
    """One process's part in a run. Within `with`, call one of `train`, `update` and `resume`."""

    def __init__(self, run: Run, inputs: Inputs, progress: Callback, peers: Peers) -> None:
        """Checks every path, before any long work."""
        super().__init__()
        self.summary = Summary(outputs=list(run.outputs))
        self._run, self._peers, self._began = run, peers, time.perf_counter()
        run.checkpoint_every = check_number("checkpoint_every", run.checkpoint_every, 0, kind=float)
        threads = thread_count(run.threads)
        run.threads = run.threads and threads
        files = [file for output in run.outputs for file in output.files]
        checkpoint = inputs.checkpoint or checkpoint_path(run.outputs)
        mode = run.mode & shared_mode(file for file in files if not is_stream(file))
        checkpoints = Checkpoints(checkpoint, run.checkpoint_every, mode)
        self._context = Context(threads, unfailing(progress), peers, checkpoints)
        left_out = [*map(Path, run.left_out), *inputs.others]
        self._held_out = (
            None if inputs.validation is None else Source.of(inputs.validation, run.encoding, left_out)
        )
        held_out_files = self._held_out.files if self._held_out else []
        self._source = Source.of(inputs.corpus, run.encoding, left_out + held_out_files)
        run.left_out = sorted({str(path.absolute()) for path in left_out + files if not is_stream(path)})
        run.corpus = paths_to_record(self._source)
        run.validation = paths_to_record(self._held_out)
        with ExitStack() as locks:
            if peers.is_leader:
                for file in files:
                    check_writable(file, self._source.files + held_out_files + inputs.others)
                    if not is_stream(file):
                        locks.enter_context(reserved(file))
                    if run.origin:
                        run.origin.check_unchanged(file)
                if checkpoint and not inputs.checkpoint:
                    check_no_checkpoint(checkpoint)
            peers.gather(None)
            self.push(locks.pop_all())

    def train(
        self, settings: Settings, vocabulary: Vocabulary | None, phrases: list[Phrase], start: Vectors | None
    ) -> TrainedModel:
        reading = self._read(self._source, Rules.of(settings, phrases))
        if vocabulary is None:
            vocabulary = reading.census.vocabulary(settings.min_count, settings.max_vocab)
        self.summary.looks_like_prose = (
            settings.tokenizer == "whitespace" and reading.census.looks_like_prose()
        )
        text = reading.text(vocabulary.words, self._peers)
        del reading
        table = starts.make_table(settings, len(vocabulary), self._context.threads, text)
        model = starts.fresh_model(settings, vocabulary, phrases, table)
        if start is not None:
            model.history.append({"phase": "init-from", "words": starts.start_from(start, model, table)})
        return self._finish(model, table, text)

    def update(self, old: TrainedModel, min_count: int) -> TrainedModel:
        reading = self._read(self._source, Rules.of(old.settings, old.phrases))
        grown = grown_model(old, reading, min_count, self._context.threads, self._peers)
        del reading
        return self._finish(*grown)

    def resume(self, model: TrainedModel) -> TrainedModel:
        text = self._reread(self._source, model)
        before = self._run.order_digests
        now = self._peers.gather(text.spool.checksum)
        if text.counts_digest != self._run.counts_digest or (len(before) == len(now) and before != now):
            raise DataError(
                f"The text of {self._source.name} is not what this run began with. Give the original corpus, "
                "or use w2v-hs update to train the checkpoint on new text."
            )
        table = starts.make_table(model.settings, len(model.vocabulary), self._context.threads, text)
        table.load(model)
        return self._finish(model, table, text)

    def _read(self, source: Source, rules: Rules) -> Reading:
        """The spool goes beside the output: the temporary folder may be small, or be memory."""
        checkpoint, began = self._context.checkpoints.path, time.perf_counter()
        spool = self.enter_context(closing(Spool(checkpoint and checkpoint.absolute().parent)))
        reading = Reading.of(source, rules, spool, self._context.threads, self._context.progress, self._peers)
        self.summary.seconds.setdefault("reading", time.perf_counter() - began)
        return reading

    def _reread(self, source: Source, model: TrainedModel) -> Text:
        """Read with a model's own rules and vocabulary."""
        reading = self._read(source, Rules.of(model.settings, model.phrases))
        return reading.text(model.vocabulary.words, self._peers)

    def _finish(self, model: TrainedModel, table: Table, text: Text) -> TrainedModel:
        run, summary, peers, words = self._run, self.summary, self._peers, model.vocabulary.words
        for output in run.outputs:
            check_words(words, output.format)
        run.counts_digest = text.counts_digest
        run.order_digests = peers.gather(text.spool.checksum)
        validation = None if self._held_out is None else self._reread(self._held_out, model)
        trainer = Trainer(model, table, run, text, self._context)
        with self._context.checkpoints.stop.deferred() if run.outputs else nullcontext():
            trainer.train(validation)
            model = trainer.checkpoint().finished()
            if not model.learnt.any():
                raise DataError("Subsampling left no word with a context. Use --sample 0, or more text.")
            if peers.is_leader:
                self._write(model, trainer)
            peers.gather(None)  # the others must not die of a signal while the leader writes
        summary.tokens = text.tokens
        summary.dropped_tokens = text.tokens - int(text.counts.sum())
        summary.workers = sum(peers.gather(table.n_workers))
        summary.bytes_sent = sum(peers.gather(peers.bytes_sent))
        summary.seconds |= {**trainer.seconds, "total": time.perf_counter() - self._began}
        return model

    def _write(self, model: TrainedModel, trainer: Trainer) -> None:
        """Try every output, files first. Whatever stays unwritten stays in a checkpoint."""
        run, checkpoints, errors = self._run, self._context.checkpoints, []
        try:
            with checkpoints.stop.at_once():
                for output in sorted(run.outputs, key=lambda output: output.is_stream):
                    path, format = Path(output.path), output.format
                    try:
                        if format == "model":
                            save_model(model, path, run.mode, run.origin)
                        else:
                            write_vectors(model.vectors.words, model.vectors.matrix, path, format, run.mode)
                    except BrokenPipeError:  # the reader has all that it wants
                        pass
                    except (DataError, MemoryError) as error:
                        errors.append(str(error))
        except KeyboardInterrupt:
            if not run.outputs:
                raise
            path = checkpoints.rescue(trainer.checkpoint())
            raise Interrupted(path, run.corpus is None, self._peers.share.of > 1) from None
        if errors:
            try:
                export = command_line("w2v-hs", "export", checkpoints.rescue(trainer.checkpoint()))
                errors.append(f"The trained model is safe. Save it with: {export} -o FILE")
            except DataError as worse:
                errors.append(str(worse))
            raise DataError("\n".join(errors))
        checkpoints.remove()
