"""Taking a model through the stages of a run."""

import logging
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from w2v_hs.engine.table import NO_COPIES, MergePlan, Table
from w2v_hs.engine.worker import Task, Totals
from w2v_hs.errors import DivergedError, Interrupted
from w2v_hs.model.trained import UPDATE_ARRAYS, Event, TrainedModel
from w2v_hs.model.vectors import is_finite
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.progress import Callback, Progress
from w2v_hs.settings import Settings
from w2v_hs.training.checkpoints import Checkpoints
from w2v_hs.training.hot_rows import plan_for_threads, row_traffic
from w2v_hs.training.peers import Merger, Peers
from w2v_hs.training.reading import Text
from w2v_hs.training.recipe import recipe_for, warm_start
from w2v_hs.training.regrouping import regroup
from w2v_hs.training.run import Run
from w2v_hs.training.schedule import Stage, Sweep, count_chunks, plan_stages
from w2v_hs.training.team import Team, check_loss
from w2v_hs.training.updating import settle

_log = logging.getLogger(__name__)


@dataclass
class Context:
    """The surroundings of a run, which may differ when it resumes."""

    threads: int
    progress: Callback
    peers: Peers
    checkpoints: Checkpoints


class _Course(NamedTuple):
    """What stays the same from one epoch to the next, but not from the pilot to the epochs."""

    task: Task
    plan: MergePlan
    merge_ranks: Merger
    round_length: int | None


class Trainer:
    """`model` supplies all but the vectors, which are in `table`. `run` is kept up to date."""

    def __init__(self, model: TrainedModel, table: Table, run: Run, text: Text, context: Context) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._run, self._table, self._text = run, table, text
        self._context, self._peers, self._checkpoints = context, context.peers, context.checkpoints
        self._settings = model.settings
        self._history = list(model.history)
        self._tree = model.tree
        self._arrays = {
            name: np.array(model.arrays[name]) for name in ("words", "counts", "phrases", "learnt")
        }
        self._arrays |= {name: model.arrays[name] for name in UPDATE_ARRAYS if name in model.arrays}
        self._counts = self._arrays["counts"]
        self._stages = plan_stages(model.settings, run, text.tokens, len(self._counts))
        chunks = count_chunks(model.settings, max(text.lengths))
        run.chunk, run.chunks = run.chunk * chunks // run.chunks, chunks  # they differ only with other ranks

    def checkpoint(self) -> TrainedModel:
        """A view of the model as it stands, with the state of the run."""
        arrays = self._arrays | ({"tree": self._tree.children} if self._tree else {})
        arrays |= {"word_vectors": self._table.word_vectors, "node_vectors": self._table.node_vectors}
        outputs = [output.absolute() for output in self._run.outputs]
        run = asdict(replace(self._run, outputs=outputs))
        return TrainedModel(arrays, self._settings, self._history, run)

    def train(self, validation: Text | None) -> None:
        run, course = self._run, None
        for stage in self._stages[run.stage :]:
            course = course or self._plan_course(stage)
            losses = {"loss": self._sweep(stage, course).mean_loss}
            if stage is self._stages[-1] and "anchors" in self._arrays:
                settle(self._table, self._arrays.pop("anchors"), self._arrays.pop("news"))
            if stage.epoch and validation is not None:
                losses["validation_loss"] = self._validate(validation)
            figures = (f"{name.replace('_', ' ')} {loss:.4f}" for name, loss in losses.items() if loss)
            _log.info("%s: %s", stage.name, ", ".join(figures) or "too little text for a loss")
            event: Event = {"tokens": round(self._text.tokens * stage.share), **losses}
            if stage.epoch:
                self._history.append({"phase": "epoch", "epoch": stage.epoch, **event})
            else:
                course = None
                self._regroup()
                self._history += [{"phase": "pilot", **event}, {"phase": "regrouping"}]
            run.stage, run.chunk, run.totals = run.stage + 1, 0, Totals()
        self._check_finite()

    def _plan_course(self, stage: Stage) -> _Course:
        table, text, settings = self._table, self._text, stage.settings
        kept = self._kept(text, settings)
        recipe = recipe_for(stage, kept, self._tree)
        traffic = row_traffic(settings, kept, self._counts, self._tree, recipe)
        rate = self._run.learning_rate if stage.epoch else stage.rates[0]
        step = rate * (settings.mean_contexts if settings.arch == "skipgram" else 1)
        plan = plan_for_threads(traffic, table.max_hot, table.n_workers, step)
        task = Task.of(settings, self._counts, self._tree, text.word_numbers, table.aliases(plan), recipe)
        round_length = self._peers.round_length(table.n_workers)
        windows = kept.sum() * max(text.lengths) / sum(text.lengths)
        rounds = self._run.chunks / (round_length or self._run.chunks)
        merger = self._peers.merger(table.vectors, traffic * windows, rounds, step)
        return _Course(task, plan, merger, round_length)

    def _sweep(self, stage: Stage, course: _Course) -> Totals:
        run, peers = self._run, self._peers
        sweep = self._sweep_of(stage, self._text, run.chunks)
        totals = Totals(*run.totals) if peers.is_leader else Totals()
        team = Team(self._table, course.plan, course.task, sweep, run.chunk, totals)
        began, first = time.perf_counter(), run.chunk

        def wants_pause() -> bool:
            self._report(sweep, team, (team.turn - first) / run.chunks / (time.perf_counter() - began))
            return self._checkpoints.stop.received or self._checkpoints.due

        while run.chunk < len(sweep):
            # Ranks pause only between rounds, where they can agree to.
            stop = min(len(sweep), run.chunk + (course.round_length or len(sweep)))
            team.advance(stop, lambda: wants_pause() and not course.round_length)
            run.chunk, pause = team.turn, any(peers.gather(wants_pause()))
            in_full = pause or run.chunk == len(sweep)
            course.merge_ranks(in_full)
            if in_full:
                run.totals = Totals.sum(peers.gather(team.totals))
                for met in peers.each(course.task.met):
                    self._arrays["learnt"] |= met
            if pause:
                self._pause()
        self.seconds["epochs" if stage.epoch else stage.name] += time.perf_counter() - began
        if run.learning_rate > self._settings.default_rate and stage.epoch:
            check_loss(Totals(*run.totals), limit=1.2)  # a rate can ruin the vectors short of a blow-up
        return Totals(*run.totals)

    def _validate(self, text: Text) -> float | None:
        """The loss on held-out windows, which are drawn as in training but are the same every time."""
        settings, aliases = self._settings, self._table.aliases(NO_COPIES)
        stage = Stage("validation", settings, settings.seed)
        sweep = self._sweep_of(stage, text, count_chunks(settings, max(text.lengths)))
        task = Task.of(settings, self._counts, self._tree, text.word_numbers, aliases)
        team = Team(self._table, NO_COPIES, task, sweep, 0, Totals())
        team.advance(len(sweep), lambda: self._checkpoints.stop.received)
        if any(self._peers.gather(team.turn < len(sweep))):
            self._pause()
        return Totals.sum(self._peers.gather(team.totals)).mean_loss

    def _regroup(self) -> None:
        """Replace the tree with one learned from the pilot's vectors. The leader's tree serves all."""
        assert self._tree is not None
        began, table, tree = time.perf_counter(), self._table, None

        def should_stop(placed: int) -> bool:
            self._context.progress(Progress("regrouping", placed, len(self._counts)))
            return self._checkpoints.stop.received

        if self._peers.is_leader:
            kept = self._counts * keep_probabilities(self._counts, self._settings.sample)
            tree = regroup(self._tree, table, kept, self._context.threads, should_stop)
        table.scratch[:] = 0
        if (tree := self._peers.from_leader(tree)) is None:
            self._pause()
        self._tree = tree
        if not any(event["phase"] == "init-from" for event in self._history):
            table.word_vectors *= warm_start(self._settings)
        self.seconds["regrouping"] += time.perf_counter() - began

    def _pause(self) -> None:
        """Write a checkpoint, and stop if a signal asked for that."""
        self._check_finite()
        model = self.checkpoint() if self._peers.is_leader else None
        if any(self._peers.gather(self._checkpoints.stop.received)):
            path = self._peers.from_leader(None if model is None else self._checkpoints.rescue(model))
            assert path is not None
            raise Interrupted(path, self._run.corpus is None, self._peers.share.of > 1)
        self._checkpoints.save(model)

    def _kept(self, text: Text, settings: Settings) -> np.ndarray:
        """How often each word survives subsampling in one sweep."""
        return text.counts * keep_probabilities(self._counts, settings.sample)

    def _sweep_of(self, stage: Stage, text: Text, chunks: int) -> Sweep:
        return Sweep(stage, text.spool, chunks, self._kept(text, stage.settings).sum() / text.tokens)

    def _check_finite(self) -> None:
        if not is_finite(self._table.vectors):
            raise DivergedError("Training diverged: some vectors are not finite. Lower --learning-rate.")

    def _report(self, sweep: Sweep, team: Team, corpora_per_second: float) -> None:
        stage = sweep.stage
        fraction = team.turn / len(sweep)
        tokens = self._text.tokens
        left = sum(later.share for later in self._stages[self._run.stage :]) - fraction * stage.share
        progress = Progress(
            stage.name,
            done=round(tokens * stage.share * fraction),
            total=round(tokens * stage.share),
            words_per_second=corpora_per_second * tokens,
            loss=team.totals.mean_loss,
            seconds_left=left / corpora_per_second if corpora_per_second else None,
            learning_rate=stage.rate(fraction),
        )
        self._context.progress(progress)
