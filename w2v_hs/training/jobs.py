"""The three ways into training: train, update and resume. Each checks, reads, trains and writes."""

import shlex
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from w2v_hs.corpus.sources import Corpus, Source
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import Rules
from w2v_hs.engine.table import Table
from w2v_hs.errors import DataError
from w2v_hs.model.trained import Phrase, TrainedModel
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import Vocabulary
from w2v_hs.progress import Callback
from w2v_hs.settings import Settings, check_number
from w2v_hs.storage.model_file import save_model
from w2v_hs.storage.outputs import check_writable, could_be_ours
from w2v_hs.storage.vector_writer import check_words, write_vectors
from w2v_hs.training import starts
from w2v_hs.training.checkpoints import Checkpoints, check_no_checkpoint, checkpoint_path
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

    def __init__(self, run: Run, inputs: Inputs, threads: int, progress: Callback, peers: Peers) -> None:
        """Checks every path, before any long work."""
        super().__init__()
        self.summary = Summary(outputs=run.outputs)
        self._run, self._peers, self._began = run, peers, time.perf_counter()
        run.checkpoint_every = check_number("checkpoint_every", run.checkpoint_every, 0, kind=float)
        files = [file for output in run.outputs for file in output.files]
        checkpoint = inputs.checkpoint or checkpoint_path(run.outputs)
        self._context = Context(threads, progress, peers, Checkpoints(checkpoint, run.checkpoint_every))
        left_out = [*map(Path, run.left_out), *filter(could_be_ours, files), *inputs.others]
        self._held_out = (
            None if inputs.validation is None else Source.of(inputs.validation, run.encoding, left_out)
        )
        held_out_files = self._held_out.files if self._held_out else []
        self._source = Source.of(inputs.corpus, run.encoding, left_out + held_out_files)
        run.left_out = sorted({str(path.absolute()) for path in left_out})
        run.corpus = paths_to_record(self._source)
        run.validation = paths_to_record(self._held_out)
        if peers.is_leader:
            for file in files:
                check_writable(file, self._source.files + held_out_files + inputs.others)
            if checkpoint and not inputs.checkpoint:
                check_no_checkpoint(checkpoint)
        peers.gather(None)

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
        with self._context.checkpoints.deferring_signals():
            trainer.train(validation)
            model = trainer.checkpoint().finished()
            if not model.learnt.any():
                raise DataError("Subsampling left no word with a context. Use --sample 0, or more text.")
            if peers.is_leader:
                self._write(model, trainer)
        summary.tokens = text.tokens
        summary.dropped_tokens = text.tokens - int(text.counts.sum())
        summary.workers = sum(peers.gather(table.n_workers))
        summary.bytes_sent = sum(peers.gather(peers.bytes_sent))
        summary.seconds |= {**trainer.seconds, "total": time.perf_counter() - self._began}
        return model

    def _write(self, model: TrainedModel, trainer: Trainer) -> None:
        checkpoints = self._context.checkpoints
        try:
            for path, format in self._run.outputs:
                if format == "model":
                    save_model(model, Path(path))
                else:
                    write_vectors(model.vectors.words, model.vectors.matrix, Path(path), format)
        except DataError as error:
            if checkpoints.path is None:
                raise
            try:
                kept = shlex.quote(str(checkpoints.rescue(trainer.checkpoint())))
            except DataError as worse:
                raise DataError(f"{error}\n{worse}") from error
            raise DataError(
                f"{error}\nThe trained model is safe. Save it with: w2v-hs export {kept} -o FILE"
            ) from error
        checkpoints.remove()
