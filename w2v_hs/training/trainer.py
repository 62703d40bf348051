"""Taking a model through a plan of steps and its passes over the corpus, pausing for checkpoints."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from w2v_hs.errors import Callback, DivergedError, OnProgress, Progress, log
from w2v_hs.learning import Examples, Parameters, Totals, Worker
from w2v_hs.matrices import is_finite
from w2v_hs.model.trained import Event, Trained
from w2v_hs.settings import Settings, __version__
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.run import Checkpoints, Position, Run, to_json
from w2v_hs.training.team import Team, plan_for_threads

_CHUNK_TOKENS = 1 << 16
_CHUNK_WORK = 1 << 27  # keeps a chunk, and so the wait after Ctrl-C, well under a second
_CHUNKS = 2048  # long runs of one topic cost accuracy
_FEWEST_CHUNKS, _SMALL_CHUNK_TOKENS = 16, 4096
_POLL_SECONDS = 0.05
_BLOW_UP = 10  # above what a confident model loses on text of another kind
_SLACK = 50  # nats, for the luck of a few predictions

FINAL_RATE = 1e-4  # of the starting rate
_RUINOUS_LOSS = 1.2  # times that of guessing
HeldOut = tuple[Examples, EncodedCorpus] | None


class Schedule(NamedTuple):
    """The seed and the epoch fix a pass's random choices. At rate 0 it only measures."""

    seed: int
    epoch: int = 0
    first_rate: float = 0.0
    last_rate: float = 0.0
    share: float = 1.0  # the part of the corpus to cover

    def rate(self, fraction: float) -> float:
        return self.first_rate + (self.last_rate - self.first_rate) * fraction


class Pass:
    """`taken` chunks have been handed out, and `totals` covers the finished ones."""

    def __init__(
        self, corpus: EncodedCorpus, margin: int, settings: Settings, schedule: Schedule, start: Position
    ) -> None:
        self.schedule, self.taken, self.totals = schedule, start.chunk, start.totals
        order = np.random.default_rng([schedule.seed, schedule.epoch]).permutation(start.chunks)
        self._corpus = corpus
        covered = order[: math.ceil(schedule.share * start.chunks)]
        self._bounds = corpus.chunk_bounds(covered, start.chunks, margin)
        self._most_at_once = max(1, int(_most_tokens(settings) * start.chunks / max(1, corpus.size)))
        self._lock = threading.Lock()
        self._end = 0

    def __len__(self) -> int:
        return len(self._bounds)

    def advance(self, team: Team, workers: list[Worker], chunks: int, pauses: Callable[[], bool]) -> None:
        """Work through so many chunks, or fewer if `pauses`, which runs on this thread, says so.

        On return, every chunk that was taken is finished and every private row is published.
        """
        self._end = min(len(self), self.taken + chunks)
        own, *others = (self._work(worker, len(workers), team.ticks_per_turn) for worker in workers)
        team.run([self._polling(own, pauses), *others], self._stop)

    def _work(self, worker: Worker, n_workers: int, ticks_per_turn: int) -> Iterator[None]:
        schedule, turn_size = self.schedule, ticks_per_turn // worker.examples.ticks_per_example
        worker.merge()
        while taken := self._take(n_workers):
            chunks = self._corpus.read(self._bounds[taken.start : taken.stop])
            chosen = worker.prepare(chunks, schedule.seed, schedule.epoch)
            rate = schedule.rate(taken.start / len(self))
            slope = (schedule.rate(taken.stop / len(self)) - rate) / max(1, len(chosen))
            for start in range(0, len(chosen), turn_size):
                turn = chosen[start : start + turn_size]
                totals = worker.learn(turn, rate, slope)
                with self._lock:
                    self.totals = Totals.sum([self.totals, totals])
                if schedule.first_rate > 0:
                    check_loss(totals, _BLOW_UP)
                yield
        worker.merge()

    def _polling(self, loop: Iterator[None], pauses: Callable[[], bool]) -> Iterator[None]:
        asked = time.monotonic()
        for _ in loop:
            if time.monotonic() - asked > _POLL_SECONDS:
                if pauses():
                    self._stop()
                asked = time.monotonic()
            yield

    def _stop(self) -> None:
        self._end = 0

    def _take(self, n_workers: int) -> range:
        """Several chunks at once, so that Python's lock is seldom needed, but fewer towards the end."""
        with self._lock:
            left = max(0, self._end - self.taken)
            count = min(left, self._most_at_once, left // (4 * n_workers) + 1)
            self.taken += count
            return range(self.taken - count, self.taken)


def count_chunks(settings: Settings, tokens: int) -> int:
    """Small enough to shuffle well. The threads have no say, so any number can resume."""
    small = min(_SMALL_CHUNK_TOKENS, max(256, tokens / _FEWEST_CHUNKS))
    size = min(_most_tokens(settings), max(tokens / _CHUNKS, small))
    return max(1, min(tokens, math.ceil(tokens / size)))


def _most_tokens(settings: Settings) -> float:
    """How many tokens a worker may take at once, and still stop soon."""
    return min(_CHUNK_TOKENS, _CHUNK_WORK / settings.work_per_token)


def check_loss(totals: Totals, limit: float) -> None:
    """Refuse a loss of `limit` times that of guessing. A blow-up can be huge and still finite."""
    guessing = totals.decisions * math.log(2)
    if not totals.loss <= limit * guessing + _SLACK:
        raise DivergedError(
            f"Training diverged: the loss is {totals.mean_loss:.3g}, where guessing gives "
            f"{guessing / totals.predictions:.3g}. Lower --learning-rate."
        )


class Start(NamedTuple):
    """What training begins with. The model's vectors are views of the parameters."""

    model: Any
    parameters: Parameters
    corpus: EncodedCorpus
    position: Position = Position()


class Step(NamedTuple):
    phase: str  # the heading under which its time is reported
    take: Callable[[Trainer], object]
    passes: float = 0.0  # how many times it trains on the corpus, for the estimate of the time left


class Trainer:
    """Steps may change its `model` and `parameters`. Only the trainer moves on."""

    def __init__(self, start: Start, run: Run, team: Team, checkpoints: Checkpoints, progress: Callback):
        self.model, self.parameters, self.corpus, position = start
        self.settings: Settings = self.model.settings
        self.team, self.progress, self.seconds = team, progress, defaultdict[str, float](float)
        self._run, self._checkpoints = run, checkpoints
        # A checkpoint's chunks differ from these only if it had another number of ranks.
        chunks = count_chunks(self.settings, max(self.corpus.lengths))
        self._position = position._replace(chunk=position.chunk * chunks // position.chunks, chunks=chunks)
        self._prepared: tuple[Examples, list[Worker]] | None = None
        self._passes_left = 0.0

    def follow(self, plan: Sequence[Step]) -> None:
        self._passes_left = sum(step.passes for step in plan[self._position.step :])
        for step in plan[self._position.step :]:
            began = time.perf_counter()
            try:
                step.take(self)
            except Exception as error:
                # A run that was to write no file leaves one behind only if all its epochs are done.
                has_trained = self._position.step > 0 if self._run.outputs else self._passes_left < 0.5
                if has_trained and self.team.is_leader and not isinstance(error, DivergedError):
                    error.add_note(self._checkpoints.salvage(self.checkpoint()))
                raise
            self.seconds[step.phase] += time.perf_counter() - began
            self._passes_left -= step.passes
            self._position = Position(self._position.step + 1, chunks=self._position.chunks)
        self._check_finite()

    def checkpoint(self) -> Trained:
        """A view of the model as it stands, with the state of the run."""
        return replace(self.model, run=to_json(self._run, self._position), made_by=__version__)

    def learn(self, name: str, examples: Examples, schedule: Schedule, top_rate: float) -> Totals:
        """Make one pass, or the rest of one. `top_rate` is the highest that these examples will see."""
        team, start = self.team, self._position
        workers = self._prepare(examples, top_rate)
        own_start = start if team.is_leader else start._replace(totals=Totals())
        work = Pass(self.corpus, examples.margin, self.settings, schedule, own_start)
        began = time.perf_counter()

        def wants_pause() -> bool:
            passes = (work.taken - start.chunk) / start.chunks
            self._report(name, work, passes / (time.perf_counter() - began))
            return self.stop_requested or self._checkpoints.due

        while work.taken < len(work):
            # Ranks pause only between rounds, where they can agree to.
            chunks = team.round_length or len(work)
            work.advance(team, workers, chunks, lambda: wants_pause() and not team.round_length)
            pause = any(team.gather(wants_pause()))
            team.merge(everything := pause or work.taken == len(work))
            if everything:
                self._position = start._replace(chunk=work.taken, totals=Totals.sum(team.gather(work.totals)))
                for learnt in team.each(examples.learnt):
                    self.model.learnt = self.model.learnt | learnt
            if pause:
                self.pause()
        return self._position.totals

    def measure(self, examples: Examples, corpus: EncodedCorpus) -> float | None:
        """The loss on held-out examples, which are drawn as in training but are the same every time."""
        start = Position(chunks=count_chunks(self.settings, max(corpus.lengths)))
        work = Pass(corpus, examples.margin, self.settings, Schedule(self.settings.seed), start)
        workers = examples.workers(self.parameters)
        work.advance(self.team, workers, len(work), lambda: self.stop_requested)
        if any(self.team.gather(work.taken < len(work))):
            self.pause()
        return Totals.sum(self.team.gather(work.totals)).mean_loss

    @property
    def stop_requested(self) -> bool:
        return self._checkpoints.stop.received

    def alone[Result](self, phase: str, work: Callable[[OnProgress], Result]) -> Result:
        """Have the leader do some work, which reports the share that is done. A signal abandons it."""

        def report(share: float) -> None:
            self.progress(Progress(phase, round(share * len(self.model.counts)), len(self.model.counts)))
            if self.stop_requested:
                raise InterruptedError

        result: Any = None
        with suppress(InterruptedError):
            result = work(report) if self.team.is_leader else None
        if (result := self.team.from_leader(result)) is None:
            self.pause()
        return result

    def pause(self) -> None:
        """Write a checkpoint, and raise `Interrupted` if a signal asked any rank to stop."""
        self._check_finite()
        model = self.checkpoint() if self.team.is_leader else None
        if any(self.team.gather(self.stop_requested)):
            raise self.team.from_leader(model and self._checkpoints.interrupt(model))  # type: ignore[misc]
        self._checkpoints.save(model)

    def _prepare(self, examples: Examples, rate: float) -> list[Worker]:
        """Listing every path is slow for a large tree, so passes over the same examples share the result."""
        if self._prepared is None or self._prepared[0] is not examples:
            self._prepared, parameters, lengths = None, self.parameters, self.corpus.lengths
            recipe, (inputs, outcomes) = examples.recipe, examples.uses()
            reached, written = examples.node_uses(outcomes)
            paces = recipe.paces(inputs, outcomes, reached)
            traffic = np.concatenate([inputs * recipe.input_shares(inputs), written])
            factors = np.repeat(recipe.pace_factors, [len(inputs), len(paces) - len(inputs)])
            steps = paces / np.float32(np.maximum(factors, 1e-30)) * (rate * examples.predictions_per_example)
            plan = plan_for_threads(traffic / outcomes.sum(), parameters.max_hot, parameters.n_workers, steps)
            parameters.paces[parameters.aliases(plan)] = paces
            traffic *= max(lengths) / sum(lengths)
            self.team.replicate(parameters, traffic, self._position.chunks, steps)
            self._prepared = examples, examples.workers(parameters, plan)
        return self._prepared[1]

    def _check_finite(self) -> None:
        if not is_finite(self.parameters.vectors):
            raise DivergedError("Training diverged: some vectors are not finite. Lower --learning-rate.")

    def _report(self, name: str, work: Pass, passes_per_second: float) -> None:
        fraction, tokens = work.taken / len(work), self.corpus.tokens * work.schedule.share
        left = self._passes_left - fraction * work.schedule.share
        seconds_left = max(0, left) / passes_per_second if passes_per_second else None
        speed, loss = passes_per_second * self.corpus.tokens, work.totals.mean_loss
        done, rate = round(tokens * fraction), work.schedule.rate(fraction)
        self.progress(Progress(name, done, round(tokens), speed, loss, seconds_left, rate))


def epoch_steps(run: Run, n: int, seed: int, examples: Examples, held_out: HeldOut) -> tuple[Step, Step]:
    """Epoch n, and the step that measures it on any held-out examples and reports its losses."""
    name, slope = f"epoch {n}/{run.epochs}", (run.learning_rate * FINAL_RATE - run.learning_rate) / run.epochs
    first_rate, last_rate = (run.learning_rate + slope * done for done in (n - 1, n))

    def learn(trainer: Trainer) -> None:
        totals = trainer.learn(name, examples, Schedule(seed, n, first_rate, last_rate), run.learning_rate)
        if run.learning_rate > trainer.settings.default_rate:
            check_loss(totals, _RUINOUS_LOSS)  # a high rate can ruin the vectors short of a blow-up
        event = {"phase": "epoch", "epoch": n, "tokens": trainer.corpus.tokens, "loss": totals.mean_loss}
        trainer.model.history.append(event)

    def validate(trainer: Trainer) -> None:
        if held_out is not None:
            trainer.model.history[-1]["validation_loss"] = trainer.measure(*held_out)
        announce(name, trainer.model.history[-1], is_routine=held_out is None and n < run.epochs)

    return Step("epochs", learn, passes=1), Step("validation", validate)


def announce(name: str, event: Event, is_routine: bool = True) -> None:
    losses = [f"{key.replace('_', ' ')} {event[key]:.4f}" for key in event if "loss" in key and event[key]]
    log.info(f"{name}: {', '.join(losses) or 'too little text for a loss'}", extra={"is_routine": is_routine})
