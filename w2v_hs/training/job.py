"""One process's part in a run: check the paths, read, train and write."""

import logging
import time
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from w2v_hs.corpus.blocks import Source
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.labels import open_labelled
from w2v_hs.corpus.sources import Corpus, open_source
from w2v_hs.corpus.spool import Spool
from w2v_hs.corpus.tokens import Rules
from w2v_hs.errors import DataError
from w2v_hs.model.trained import TrainedModel
from w2v_hs.progress import Callback, unfailing
from w2v_hs.storage.exports import Output
from w2v_hs.storage.vector_writer import check_words
from w2v_hs.training.checkpoints import Checkpoints
from w2v_hs.training.outputs import checkpoint_path, reserved_outputs, write_outputs
from w2v_hs.training.parallel.team import Team
from w2v_hs.training.reading import CountedCorpus
from w2v_hs.training.run import Run
from w2v_hs.training.steps import plan_steps
from w2v_hs.training.trainer import Start, Trainer

_log = logging.getLogger(__name__)


@dataclass
class Summary:
    """Facts about the run that made a model. Unlike its history, they are not saved."""

    tokens: int = 0
    dropped_tokens: int = 0
    """The tokens of words outside the vocabulary."""
    words_without_context: int = 0
    looks_like_prose: bool = False
    workers: int = 1
    bytes_sent: int = 0
    """What all the MPI ranks sent while merging."""
    seconds: dict[str, float] = field(default_factory=dict)
    """The time taken by "reading", "pilot", "regrouping", "epochs" and "total"."""
    outputs: list[Output] = field(default_factory=list)


class Job(ExitStack):
    """Entering it checks every path. Then `read` the corpus, make a `Start` from it, and `train`."""

    def __init__(
        self,
        run: Run,
        corpus: Corpus,
        validation: Corpus | None,
        others: list[Path],
        team: Team,
        progress: Callback,
        labels: tuple[Any, Any] = (None, None),
    ) -> None:
        """`others` are further files that the run reads. They are no part of the corpus."""
        super().__init__()
        self.team, self.summary = team, Summary(outputs=list(run.outputs))
        self._progress, self._began = unfailing(progress), time.perf_counter()
        left_out = [*map(Path, run.left_out), *others]
        opened: list[Any] = [
            open_source
            if run.labelling is None
            else partial(open_labelled, labelling=run.labelling, labels=own)
            for own in labels
        ]
        self._held_out = None if validation is None else opened[1](validation, run.reader, left_out)
        held_out_files = [*self._held_out.files] if self._held_out else []
        self.source = opened[0](corpus, run.reader, left_out + held_out_files)
        if team.share.of > 1 and any(own and own.location is None for own in (self.source, self._held_out)):
            raise DataError(
                "Ranks cannot share a pipe or an iterable. Save the corpus where all can read it."
            )
        self._inputs = [*self.source.files, *held_out_files, *others]
        left_out += [file for output in run.outputs if not output.is_stream for file in output.files]
        self.run = replace(
            run,
            threads=run.threads and team.threads,
            corpus=self.source.location,
            validation=self._held_out.location if self._held_out else None,
            left_out=sorted({str(path.absolute()) for path in left_out}),
        )
        self._checkpoints = Checkpoints(checkpoint_path(run), self.run, team.share.of > 1)

    def __enter__(self) -> Self:
        if self.team.is_leader:
            self.enter_context(reserved_outputs(self.run, self._inputs))
        return self

    def report(self, lines: int, found: str) -> None:
        _log.info("Read %s: %s.", self.source.describe(lines), found)

    def read(self, rules: Rules, source: Source | None = None) -> CountedCorpus:
        """The spool goes beside the output: the temporary folder may be small, or be memory."""
        self.team.gather(None)  # the leader may have refused a path
        checkpoint, began = self._checkpoints.path, time.perf_counter()
        spool = self.enter_context(
            closing(Spool(checkpoint and checkpoint.absolute().parent, bool(self.run.labelling)))
        )
        counted = CountedCorpus(source or self.source, rules, spool, self.team, self._progress)
        self.summary.seconds.setdefault("reading", time.perf_counter() - began)
        return counted

    def read_as(self, model: TrainedModel, source: Any = None) -> EncodedCorpus:
        """Read with a model's own rules and vocabulary."""
        counted = self.read(Rules.of(model.settings, model.phrases), source)
        if not model.is_classifier:
            return counted.encode(model.vocabulary.words)
        labelled = source or self.source
        return counted.labelled(model, labelled.labels(model.labels), labelled.n_lines, source is None)

    def train(self, start: Start, **chosen: Any) -> TrainedModel:
        """`chosen` are the fields of the run that had to wait for the corpus."""
        team, corpus, summary = self.team, start.corpus, self.summary
        run = replace(
            self.run,
            **chosen,
            counts_digest=corpus.counts_digest,
            order_digests=team.gather(corpus.order_digest),
        )
        for output in run.outputs:
            check_words(start.model.vocabulary.words, output.format)
        plan = plan_steps(run, start, self.read_as(start.model, self._held_out) if self._held_out else None)
        trainer = Trainer(start, run, team, self._checkpoints, self._progress)
        with self._checkpoints.stop.deferred() if run.outputs else nullcontext():
            trainer.follow(plan)
            model = trainer.checkpoint().finished()
            if not model.learnt.any():
                raise DataError("Subsampling left no word with a context. Use --sample 0, or more text.")
            if team.is_leader and run.outputs:
                write_outputs(model, run, self._checkpoints, trainer.checkpoint)
            # This also keeps the other ranks from dying of a signal while the leader writes.
            summary.workers = sum(team.gather(start.parameters.n_workers))
        summary.tokens, summary.dropped_tokens = corpus.tokens, corpus.tokens - int(corpus.counts.sum())
        summary.words_without_context = int((~model.learnt).sum())
        summary.bytes_sent = sum(team.gather(team.bytes_sent))
        summary.seconds |= {**trainer.seconds, "total": time.perf_counter() - self._began}
        return model
