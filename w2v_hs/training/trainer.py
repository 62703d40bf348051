"""Taking a model through the stages of a run."""

import logging
import time
from collections import Counter
from dataclasses import asdict, dataclass, replace

import numpy as np

from w2v_hs.engine.table import NO_COPIES, Table
from w2v_hs.engine.worker import Task, Totals
from w2v_hs.errors import DivergedError, Interrupted
from w2v_hs.model.trained import Event, TrainedModel
from w2v_hs.model.vocabulary import keep_probabilities
from w2v_hs.progress import Callback, Progress
from w2v_hs.storage.model_file import is_finite
from w2v_hs.training.checkpoints import Checkpoints
from w2v_hs.training.hot_rows import plan_for_threads, row_traffic
from w2v_hs.training.peers import Merger, Peers
from w2v_hs.training.reading import Text
from w2v_hs.training.recipe import WARM_START, recipe_for
from w2v_hs.training.regrouping import regroup
from w2v_hs.training.run import Output, Run
from w2v_hs.training.schedule import Stage, Sweep, count_chunks, plan_stages
from w2v_hs.training.team import Team

_log = logging.getLogger(__name__)


@dataclass
class Context:
    """The surroundings of a run, which may differ when it resumes."""

    threads: int
    progress: Callback
    peers: Peers
    checkpoints: Checkpoints


class Trainer:
    """`model` supplies all but the vectors, which are in `table`. `run` is kept up to date."""

    def __init__(self, model: TrainedModel, table: Table, run: Run, text: Text, context: Context) -> None:
        self.run, self.seconds = run, Counter[str]()
        self._table, self._text, self._context, self._peers = table, text, context, context.peers
        self._settings, self._history, self._tree = model.settings, list(model.history), model.tree
        self._arrays = {name: model.arrays[name] for name in ("words", "counts", "phrases")}
        self._counts, self._learnt = model.arrays["counts"], model.learnt.copy()
        self._stages = plan_stages(model.settings, run, text.tokens, len(self._counts))
        self._task: Task | None = None
        self._began, self._fractions_done = time.perf_counter(), 0.0
        chunks = count_chunks(model.settings, max(text.lengths))
        run.chunk, run.chunks = run.chunk * chunks // run.chunks, chunks  # differ only with other ranks

    def model(self, finished: bool) -> TrainedModel:
        """A view of the model as it stands. Unless finished, it is a checkpoint."""
        arrays = (
            self._arrays | {"learnt": self._learnt} | ({"tree": self._tree.children} if self._tree else {})
        )
        arrays |= {"word_vectors": self._table.word_vectors, "node_vectors": self._table.node_vectors}
        outputs = [Output(str(output.files[0].absolute()), output.format) for output in self.run.outputs]
        run = None if finished else asdict(replace(self.run, outputs=outputs))
        return TrainedModel(arrays, self._settings, self._history, run)

    def train(self, validation: Text | None) -> None:
        for stage in self._stages[self.run.stage :]:
            totals = self._sweep(stage)
            event: Event = {"phase": "epoch", "epoch": stage.epoch} if stage.epoch else {"phase": stage.name}
            event |= {"tokens": round(self._text.tokens * stage.share), "loss": totals.mean_loss}
            if not stage.epoch:
                self._regroup()
            elif validation is not None:
                event["validation_loss"] = self._validate(validation)
            losses = [
                f"{name.replace('_', ' ')} {event[name]:.4f}"
                for name in event
                if "loss" in name and event[name]
            ]
            _log.info("%s: %s", stage.name, ", ".join(losses) or "no windows")
            self._history += [event] if stage.epoch else [event, {"phase": "regrouping"}]
            self.run.stage, self.run.chunk, self.run.totals = self.run.stage + 1, 0, Totals()
        self._check_finite()

    def _sweep(self, stage: Stage) -> Totals:
        run, peers, checkpoints = self.run, self._peers, self._context.checkpoints
        sweep = self._sweep_of(stage, self._text, run.chunks)
        round_length = peers.round_length(self._table.n_workers)
        team, merge = self._assemble(sweep, round_length or 0)
        began, first = time.perf_counter(), run.chunk

        def wants_pause() -> bool:
            self._report(sweep, team, (team.turn - first) / run.chunks, time.perf_counter() - began)
            return checkpoints.interrupted or checkpoints.due

        while run.chunk < len(sweep):
            # Ranks pause only between rounds, where they can agree to.
            stop = min(len(sweep), run.chunk + (round_length or len(sweep)))
            team.advance(stop, lambda: wants_pause() and not round_length)
            run.chunk, pause = team.turn, any(peers.gather(wants_pause()))
            merge(pause or run.chunk == len(sweep))
            if pause or run.chunk == len(sweep):
                run.totals = _sum(peers.gather(team.totals))
                self._learnt |= np.logical_or.reduce(peers.gather(self._task.met if self._task else False))
            if pause:
                self._pause()
        self.seconds["epochs" if stage.epoch else stage.name] += time.perf_counter() - began
        return Totals(*run.totals)

    def _assemble(self, sweep: Sweep, round_length: int) -> tuple[Team, Merger]:
        """The threads for a sweep, and the means to merge with other ranks."""
        table, text, stage = self._table, self._text, sweep.stage
        if self._task is None:
            kept = text.counts * keep_probabilities(self._counts, stage.settings.sample)
            recipe = recipe_for(stage, kept, self._tree)
            traffic = row_traffic(stage.settings, kept, self._counts, self._tree, recipe)
            rate = self.run.learning_rate if stage.epoch else stage.rates[0]
            step = rate * (stage.settings.mean_contexts if stage.settings.arch == "skipgram" else 1)
            self._plan = plan_for_threads(traffic, table.max_hot, table.n_workers, step)
            self._task = Task.of(
                stage.settings, self._counts, self._tree, text.word_numbers, table.aliases(self._plan), recipe
            )
            windows = kept.sum() * max(text.lengths) / sum(text.lengths) * round_length / self.run.chunks
            self._merge = self._peers.merger(table.matrix[: table.shared], traffic * windows, step)
        totals = Totals(*self.run.totals) if self._peers.is_leader else Totals()
        return Team(table, self._plan, self._task, sweep, self.run.chunk, totals), self._merge

    def _sweep_of(self, stage: Stage, text: Text, chunks: int) -> Sweep:
        kept = text.counts @ keep_probabilities(self._counts, stage.settings.sample)
        return Sweep(stage, text.spool, chunks, kept / text.tokens)

    def _pause(self) -> None:
        """Write a checkpoint, and stop if a signal asked for that."""
        checkpoints = self._context.checkpoints
        self._check_finite()
        model = self.model(finished=False) if self._peers.is_leader else None
        if any(self._peers.gather(checkpoints.interrupted)):
            path = self._peers.gather(model and checkpoints.rescue(model))[0]
            raise Interrupted(path, self.run.corpus is None, self._peers.share.of > 1)
        checkpoints.save(model)

    def _regroup(self) -> None:
        """Replace the tree with one learned from the pilot's vectors. The leader's tree serves all."""
        assert self._tree is not None
        began, tree, checkpoints = time.perf_counter(), None, self._context.checkpoints

        def should_stop(placed: int) -> bool:
            self._context.progress(Progress("regrouping", placed, len(self._counts)))
            return checkpoints.interrupted

        if self._peers.is_leader:
            kept = self._counts * keep_probabilities(self._counts, self._settings.sample)
            tree = regroup(self._tree, self._table.word_vectors, kept, self._context.threads, should_stop)
        tree = list(self._peers.each(tree))[0]
        if tree is None:
            self._pause()
        self._tree, self._task = tree, None
        self._table.node_vectors[:] = 0
        if not any(event["phase"] == "init-from" for event in self._history):
            self._table.word_vectors *= WARM_START
        self.seconds["regrouping"] += time.perf_counter() - began

    def _validate(self, text: Text) -> float | None:
        """The loss on held-out windows, which are drawn as in training but are the same every time."""
        stage = Stage("validation", self._settings, self._settings.seed)
        sweep = self._sweep_of(stage, text, count_chunks(self._settings, max(text.lengths)))
        task = Task.of(
            self._settings, self._counts, self._tree, text.word_numbers, self._table.aliases(NO_COPIES)
        )
        team = Team(self._table, NO_COPIES, task, sweep, 0, Totals())
        team.advance(len(sweep), lambda: False)
        return _sum(self._peers.gather(team.totals)).mean_loss

    def _check_finite(self) -> None:
        if not is_finite(self._table.matrix[: self._table.shared]):
            raise DivergedError("Training diverged: some vectors are not finite. Lower --learning-rate.")

    def _report(self, sweep: Sweep, team: Team, corpora: float, seconds: float) -> None:
        """`corpora` is how much of the corpus this sweep has covered in `seconds`."""
        tokens, fraction = self._text.tokens * sweep.stage.share, team.turn / len(sweep)
        speed = corpora * self._text.tokens / seconds
        left = sum(stage.share for stage in self._stages[self.run.stage :]) - fraction * sweep.stage.share
        seconds_left = left * self._text.tokens / speed if speed else None
        done, rate = round(tokens * fraction), sweep.stage.rate(fraction)
        self._context.progress(
            Progress(sweep.stage.name, done, round(tokens), speed, team.totals.mean_loss, seconds_left, rate)
        )


def _sum(totals: list[Totals]) -> Totals:
    return Totals(*map(sum, zip(*totals, strict=True)))
