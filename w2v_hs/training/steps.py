"""The steps of a run, and the fixed plan that puts them in order."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.matrices import inverse_norms, unit
from w2v_hs.model.trained import Event, TrainedModel
from w2v_hs.model.vocabulary import subsampled
from w2v_hs.progress import Progress
from w2v_hs.training.calibration import fitted_sharpness
from w2v_hs.training.contexts import context_sums
from w2v_hs.training.examples.documents import Documents
from w2v_hs.training.examples.kinds import Examples
from w2v_hs.training.examples.recipe import PLAIN, Recipe
from w2v_hs.training.examples.windows import windows_of
from w2v_hs.training.passes import Schedule, check_loss
from w2v_hs.training.run import Run
from w2v_hs.training.subwords import subword_arrays
from w2v_hs.training.trainer import Start, Step, Trainer
from w2v_hs.trees.regrouping import regroup

_log = logging.getLogger(__name__)
_FINAL_RATE = 1e-4  # of the starting rate
_RUINOUS_LOSS = 1.2  # times that of guessing
_CONTEXT_WEIGHT = 2.0
_PILOT_RATE, _PILOT_SAMPLE, _PILOT_WINDOW = 0.1, 1e-4, 5
_PILOT_RECIPE = Recipe(skips_levels=True)  # paces would make its vectors a worse guide
_PILOT_TOKENS = 50_000_000
_PILOT_TOKENS_PER_WORD = 250


def plan_steps(run: Run, start: Start, held_out: EncodedCorpus | None) -> list[Step]:
    model, settings, counts = start.model, start.model.settings, start.model.arrays["counts"]
    pilot_seed, seed = np.random.default_rng([settings.seed, run.salt]).integers(2**63, size=2).tolist()
    blind_epochs = 2 * run.epochs // 3 if model.is_classifier else 0
    examples = _examples(model, start.corpus, recipe=None)
    validation = None if held_out is None else (_examples(model, held_out, PLAIN), held_out)
    if blind_epochs:
        examples = blind = Documents(model, start.corpus, held_out_pace=0)
    elif model.is_classifier:
        _log.warning("One epoch is too few to calibrate the probabilities, so they are rough.")

    plan: list[Step] = []
    if run.pilot:
        rate = _PILOT_RATE * min(1, run.learning_rate / settings.default_rate)
        share = min(1.0, max(_PILOT_TOKENS, _PILOT_TOKENS_PER_WORD * len(counts)) / start.corpus.tokens)
        plan.append(Pilot(Schedule(pilot_seed, 0, rate, rate * _FINAL_RATE, share), share))
        plan.append(Regroup(windows_of(settings, counts).warm_start if run.warm_start else 1.0))
    rates = np.linspace(run.learning_rate, run.learning_rate * _FINAL_RATE, run.epochs + 1).tolist()
    for n in range(1, run.epochs + 1):
        name = f"epoch {n}/{run.epochs}"
        plan.append(Epoch(name, examples, Schedule(seed, n, rates[n - 1], rates[n]), run.learning_rate))
        plan += [Settle()] if run.settle and n == run.epochs else []
        plan.append(Validate(name, validation))
        if n == blind_epochs:  # the lines that were held out then catch up, from the starting rate
            plan.append(Calibrate(blind))
            examples = Documents(model, start.corpus, held_out_pace=run.epochs / (run.epochs - n))
    plan += [BlendContexts()] if settings.preset == "items" and run.epochs else []
    return [*plan, FitSubwords()] if settings.subwords else plan


def _examples(model: TrainedModel, corpus: EncodedCorpus, recipe: Recipe | None) -> Examples:
    if model.is_classifier:
        return Documents(model, corpus)
    return windows_of(model.settings, model.arrays["counts"], corpus, recipe)


@dataclass
class Pilot(Step):
    """A fast CBOW pass, whose rough vectors show which words belong together."""

    schedule: Schedule
    passes: float
    phase = "pilot"

    def take(self, trainer: Trainer) -> None:
        settings, counts = trainer.settings, trainer.arrays["counts"]
        # Below the mean frequency, subsampling would thin out every word of a small vocabulary.
        sample = min(settings.sample, max(_PILOT_SAMPLE, 1 / len(counts)))
        fast = replace(
            settings, arch="cbow", context="mean", sample=sample, window=min(settings.window, _PILOT_WINDOW)
        )
        examples = windows_of(fast, counts, trainer.corpus, _PILOT_RECIPE)
        loss = trainer.learn("pilot", examples, self.schedule, self.schedule.first_rate).mean_loss
        trainer.history.append(
            {"phase": "pilot", "tokens": round(trainer.corpus.tokens * self.passes), "loss": loss}
        )
        _announce("pilot", trainer.history[-1])


@dataclass
class Regroup(Step):
    """Replace the tree with one learned from the pilot's vectors. The leader's tree serves all the ranks."""

    warm_start: float
    phase = "regrouping"

    def take(self, trainer: Trainer) -> None:
        assert trainer.tree is not None
        team, parameters, counts, tree = trainer.team, trainer.parameters, trainer.arrays["counts"], None

        def should_stop(placed: int) -> bool:
            trainer.progress(Progress("regrouping", placed, len(counts)))
            return trainer.stop_requested

        if team.is_leader:
            kept = subsampled(counts, trainer.settings.sample)
            tree = regroup(
                trainer.tree, parameters.word_vectors, kept, parameters.scratch, team.threads, should_stop
            )
        parameters.scratch[:] = 0
        if (tree := team.from_leader(tree)) is None:
            trainer.pause()
        trainer.tree = tree
        parameters.word_vectors *= self.warm_start
        trainer.history.append({"phase": "regrouping"})


@dataclass
class Epoch(Step):
    name: str
    examples: Examples
    schedule: Schedule
    top_rate: float
    phase, passes = "epochs", 1.0

    def take(self, trainer: Trainer) -> None:
        totals = trainer.learn(self.name, self.examples, self.schedule, self.top_rate)
        if self.top_rate > trainer.settings.default_rate:
            check_loss(totals, _RUINOUS_LOSS)  # a high rate can ruin the vectors short of a blow-up
        event: Event = {"phase": "epoch", "epoch": self.schedule.epoch, "tokens": trainer.corpus.tokens}
        trainer.history.append(event | {"loss": totals.mean_loss})


class Settle(Step):
    """End an update by moving each row only part of the way from its anchor to where training took it.

    Training on the new text alone forgets the old. But it gives a second estimate of each vector in the
    same space, and the two together come close to training on all the text.
    """

    phase = "settling"

    def take(self, trainer: Trainer) -> None:
        vectors, anchors = trainer.parameters.vectors, trainer.arrays.pop("anchors")
        vectors -= anchors
        vectors *= trainer.arrays.pop("news")[:, None]
        vectors += anchors


@dataclass
class Validate(Step):
    """Measure the last epoch on held-out text, if there is any, and report its losses."""

    name: str
    held_out: tuple[Examples, EncodedCorpus] | None
    phase = "validation"

    def take(self, trainer: Trainer) -> None:
        if self.held_out is not None:
            trainer.history[-1]["validation_loss"] = trainer.measure(*self.held_out)
        _announce(self.name, trainer.history[-1])


@dataclass
class Calibrate(Step):
    examples: Documents
    phase = "calibration"

    def take(self, trainer: Trainer) -> None:
        if sharpness := fitted_sharpness(trainer.checkpoint(), self.examples.in_order()):
            trainer.arrays["sharpness"] = np.array([sharpness], np.float32)
        else:
            _log.warning("There are too few lines to calibrate the probabilities, so they are rough.")


class BlendContexts(Step):
    """Make the vectors that users query lean on those around them. The tree keeps the plain ones.

    Training brings together the items that have the same company. This adds those that keep each other's.
    """

    phase = "blending"

    def take(self, trainer: Trainer) -> None:
        plain, counts = trainer.parameters.word_vectors, trainer.arrays["counts"]
        blended = unit(plain)
        around = context_sums(blended, trainer.settings, counts, trainer.corpus, trainer.team)
        around *= _CONTEXT_WEIGHT * inverse_norms(around)[:, None]
        blended += around
        blended *= (inverse_norms(blended) * np.sqrt(np.vecdot(plain, plain)))[:, None]
        if (old := trainer.arrays.get("blended_vectors")) is not None:  # an update sees only the new contexts
            blended = old + (blended - old) * (trainer.corpus.counts / counts).astype(np.float32)[:, None]
        trainer.arrays["blended_vectors"] = blended


class FitSubwords(Step):
    phase = "subwords"

    def take(self, trainer: Trainer) -> None:
        model, arrays = trainer.checkpoint(), None

        def report(share: float) -> None:
            trainer.progress(Progress("subwords", round(share * len(model.learnt)), len(model.learnt)))
            if trainer.stop_requested:
                raise InterruptedError

        if trainer.team.is_leader:
            with suppress(InterruptedError):
                arrays = subword_arrays(model, trainer.team.threads, report) if model.learnt.any() else {}
        if (arrays := trainer.team.from_leader(arrays)) is None:
            trainer.pause()
        trainer.arrays |= arrays or {}


def _announce(name: str, event: Event) -> None:
    losses = (f"{key.replace('_', ' ')} {event[key]:.4f}" for key in event if "loss" in key and event[key])
    _log.info("%s: %s", name, ", ".join(losses) or "too little text for a loss")
