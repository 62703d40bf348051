"""Taking a model through a plan of steps, pausing for checkpoints on the way."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.errors import DivergedError
from w2v_hs.matrices import is_finite
from w2v_hs.model.trained import TrainedModel
from w2v_hs.progress import Callback, Progress
from w2v_hs.training.checkpoints import Checkpoints
from w2v_hs.training.examples.kinds import Examples
from w2v_hs.training.parallel.merging import plan_for_threads
from w2v_hs.training.parallel.team import Replica, Team
from w2v_hs.training.parameters import Parameters
from w2v_hs.training.passes import Pass, Schedule, count_chunks
from w2v_hs.training.run import Position, Run, Totals, to_json
from w2v_hs.training.worker import Worker, make_workers

_IN_PARAMETERS = "word_vectors", "node_vectors"


class Start(NamedTuple):
    """What training begins with. The model supplies all but the vectors, which are in the parameters."""

    model: TrainedModel
    parameters: Parameters
    corpus: EncodedCorpus
    position: Position = Position()


class Step(Protocol):
    phase: str
    """The heading under which its time is reported."""
    passes: float = 0.0
    """How many times it trains on the corpus, for the estimate of the time left."""

    def take(self, trainer: "Trainer") -> None: ...


class Trainer:
    """Steps may change its `parameters`, `tree`, `arrays` and `history`. Only the trainer moves on."""

    def __init__(
        self, start: Start, run: Run, team: Team, checkpoints: Checkpoints, progress: Callback
    ) -> None:
        model, self.parameters, self.corpus, position = start
        self.settings, self.tree, self.history = model.settings, model.tree, list(model.history)
        self.arrays = {name: model.arrays[name] for name in model.arrays if name not in _IN_PARAMETERS}
        self.team, self.progress, self.seconds = team, progress, defaultdict[str, float](float)
        self._run, self._checkpoints = run, checkpoints
        # A checkpoint's chunks differ from these only if it had another number of ranks.
        chunks = count_chunks(self.settings, max(self.corpus.lengths))
        self._position = replace(position, chunk=position.chunk * chunks // position.chunks, chunks=chunks)
        self._prepared: tuple[Examples, list[Worker], Replica] | None = None
        self._passes_left = 0.0

    def follow(self, plan: Sequence[Step]) -> None:
        self._passes_left = sum(step.passes for step in plan[self._position.step :])
        for step in plan[self._position.step :]:
            began = time.perf_counter()
            try:
                step.take(self)
            except Exception as error:
                if self._is_worth_saving and not isinstance(error, DivergedError):
                    error.add_note(self._checkpoints.salvage(self.checkpoint()))
                raise
            self.seconds[step.phase] += time.perf_counter() - began
            self._passes_left -= step.passes
            self._position = Position(self._position.step + 1, chunks=self._position.chunks)
        self._check_finite()

    @property
    def _is_worth_saving(self) -> bool:
        """A run that was to write no file leaves one behind only if all its epochs are done."""
        has_trained = self._position.step > 0 if self._run.outputs else self._passes_left < 0.5
        return has_trained and self.team.is_leader

    def checkpoint(self) -> TrainedModel:
        """A view of the model as it stands, with the state of the run."""
        arrays = self.arrays | ({"tree": self.tree.children} if self.tree else {})
        arrays |= {"word_vectors": self.parameters.word_vectors, "node_vectors": self.parameters.node_vectors}
        return TrainedModel(arrays, self.settings, self.history, to_json(self._run, self._position))

    def learn(self, name: str, examples: Examples, schedule: Schedule, top_rate: float) -> Totals:
        """Make one pass, or the rest of one. `top_rate` is the highest that these examples will see."""
        team, start = self.team, self._position
        workers, replica = self._prepare(examples, top_rate)
        own_start = start if team.is_leader else replace(start, totals=Totals())
        work, began = (
            Pass(self.corpus, examples.margin(), self.settings, schedule, own_start),
            time.perf_counter(),
        )

        def wants_pause() -> bool:
            self._report(
                name, work, (work.taken - start.chunk) / start.chunks / (time.perf_counter() - began)
            )
            return self.stop_requested or self._checkpoints.due

        while work.taken < len(work):
            # Ranks pause only between rounds, where they can agree to.
            chunks = replica.round_length or len(work)
            work.advance(team, workers, chunks, lambda: wants_pause() and not replica.round_length)
            pause = any(team.gather(wants_pause()))
            replica.merge(everything := pause or work.taken == len(work))
            if everything:
                self._position = replace(start, chunk=work.taken, totals=Totals.sum(team.gather(work.totals)))
                for learnt in team.each(examples.learnt):
                    self.arrays["learnt"] = self.arrays["learnt"] | learnt
            if pause:
                self.pause()
        return self._position.totals

    def measure(self, examples: Examples, corpus: EncodedCorpus) -> float | None:
        """The loss on held-out examples, which are drawn as in training but are the same every time."""
        start = Position(chunks=count_chunks(self.settings, max(corpus.lengths)))
        work = Pass(corpus, examples.margin(), self.settings, Schedule(self.settings.seed), start)
        workers = make_workers(self.parameters, examples, examples.targets(self.tree))
        work.advance(self.team, workers, len(work), lambda: self.stop_requested)
        if any(self.team.gather(work.taken < len(work))):
            self.pause()
        return Totals.sum(self.team.gather(work.totals)).mean_loss

    @property
    def stop_requested(self) -> bool:
        return self._checkpoints.stop.received

    def pause(self) -> None:
        """Write a checkpoint, and raise `Interrupted` if a signal asked any rank to stop."""
        self._check_finite()
        model = self.checkpoint() if self.team.is_leader else None
        if any(self.team.gather(self.stop_requested)):
            raise self.team.from_leader(model and self._checkpoints.interrupt(model))  # type: ignore[misc]
        self._checkpoints.save(model)

    def _prepare(self, examples: Examples, rate: float) -> tuple[list[Worker], Replica]:
        """Listing every path is slow for a large tree, so passes over the same examples share the result."""
        if self._prepared is None or self._prepared[0] is not examples:
            self._prepared, parameters, lengths = None, self.parameters, self.corpus.lengths
            recipe, (inputs, outcomes) = examples.recipe, examples.uses()
            targets = examples.targets(self.tree)
            total, paces = outcomes.sum(), recipe.paces(inputs, outcomes, targets.sum_up(outcomes))
            traffic = np.concatenate(
                [inputs * recipe.input_shares(inputs) / total, targets.traffic(outcomes / total)]
            )
            steps = paces * (rate * examples.predictions_per_example)
            plan = plan_for_threads(traffic, parameters.max_hot, parameters.n_workers, steps)
            parameters.paces[parameters.aliases(plan)] = paces
            traffic *= total * max(lengths) / sum(lengths)
            replica = self.team.replica(
                parameters.vectors, traffic, parameters.n_workers, self._position.chunks, steps
            )
            self._prepared = examples, make_workers(parameters, examples, targets, plan), replica
        return self._prepared[1:]

    def _check_finite(self) -> None:
        if not is_finite(self.parameters.vectors):
            raise DivergedError("Training diverged: some vectors are not finite. Lower --learning-rate.")

    def _report(self, name: str, work: Pass, passes_per_second: float) -> None:
        fraction, tokens = work.taken / len(work), self.corpus.tokens * work.schedule.share
        left = self._passes_left - fraction * work.schedule.share
        progress = Progress(
            name,
            done=round(tokens * fraction),
            total=round(tokens),
            words_per_second=passes_per_second * self.corpus.tokens,
            loss=work.totals.mean_loss,
            seconds_left=max(0, left) / passes_per_second if passes_per_second else None,
            learning_rate=work.schedule.rate(fraction),
        )
        self.progress(progress)
