"""Training a word model: its start, its recipe and its steps. docs/performance.md gives the evidence."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from w2v_hs.errors import DataError, ignore, log
from w2v_hs.kernels.jit import compile_aside
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.learning import Recipe
from w2v_hs.model.spelling import Rules
from w2v_hs.model.vectors import Vectors, Vocabulary, subsampled
from w2v_hs.text.blocks import Source
from w2v_hs.text.prose import fit_spelling, spelling_of, tokenizer_for, warn_of_clauses
from w2v_hs.text.spool import EncodedCorpus
from w2v_hs.training.job import CountedCorpus, Job, copy_rows, fill_at_random, shared_rows
from w2v_hs.training.trainer import FINAL_RATE, Schedule, Start, Step, Trainer, announce, epoch_steps
from w2v_hs.trees.building import huffman_tree, regroup, split_groups
from w2v_hs.trees.tree import Tree
from w2v_hs.words.contexts import Blend
from w2v_hs.words.model import WordModel
from w2v_hs.words.settings import WordSettings
from w2v_hs.words.updating import BORROWED_PACE, covers, grown_start, held_near, new_words, settle
from w2v_hs.words.windows import Windows, tree_router

_RECIPES = {
    "skipgram": Recipe(skips_levels=True, decay=(0.0, 0.025), full_inputs=1000, pace_powers=(-0.3, -0.25)),
    "cbow": Recipe(skips_levels=True, decay=(0.004, 0.012), pace_powers=(-0.3, -0.25)),
}
_NEGATIVE_RECIPES = {"skipgram": Recipe(decay=(0.0, 0.005)), "cbow": Recipe(decay=(0.004, 0.004))}
_FEWEST_EPOCHS = {"skipgram": 4, "cbow": 3}
_FEWEST_WITHOUT_PILOT, _MOST_EPOCHS = 5, 16
_AMPLE_TOKENS, _FEW_TOKENS = 16_000_000, 100_000
_SAFE_COUNT = 20  # subsampling leaves a word alone up to 2.6 times this count
_PILOT_RATE, _PILOT_SAMPLE, _PILOT_WINDOW = 0.1, 1e-4, 5
_PILOT_RECIPE = Recipe(skips_levels=True)  # paces would make its vectors a worse guide
_PILOT_TOKENS, _PILOT_TOKENS_PER_WORD = 50_000_000, 250
_WARM_START = 0.6  # the epochs start from the pilot's word vectors, shortened to this share

_BLEND = Blend(reach=20, weight=1.5, rare_count=100, is_mapped=True)
_BLENDED_TOKENS = 4_000_000, 12_000_000  # between these, its weight falls to 0
_WORDS_PER_DIMENSION = 5


class WordJob(Job):
    def fresh(
        self, model: WordModel, given: Collection[str], vocabulary: Vocabulary | None, vectors: Vectors | None
    ) -> Start:
        """Word vectors are small and random, unless there are `vectors`. The `given` settings stay."""
        if model.settings.has_pilot and self.team.threads > 1:
            compile_aside(split_groups, rehearse)
        phrases = model.rules.phrases
        lists = "--vocab" if vocabulary else "--phrases" if phrases else "--init-from" if vectors else ""
        settings = model.settings = fit_spelling(model.settings, self._tokenizer(), given, lists)
        counted = self._count(model.rules)
        if settings.tokenizer == "words":
            warn_of_clauses(counted.census)
        vocabulary = vocabulary or counted.census.vocabulary(settings.min_count, settings.max_vocab)
        corpus = counted.in_windows(vocabulary.words)
        del counted
        model.set_words(vocabulary)
        tokens, earlier_counts = int(corpus.counts.sum()), np.zeros(len(vocabulary))
        chosen = {"epochs": self.epochs(settings, corpus.counts), "sample": _sample(len(vocabulary), tokens)}
        if vectors is not None and covers(rows := shared_rows(vectors, model), corpus):
            earlier_counts = vectors.likely_counts[rows] * (rows >= 0)
            chosen["epochs"] = self.epochs(settings, corpus.counts + earlier_counts)
            chosen["learning_rate"] = BORROWED_PACE * settings.learning_rate
            log.info("Only the words of this corpus are kept. To keep every starting word, use update.")
        settings = model.settings = settings.fitted(chosen, given, f"{tokens:,} tokens")
        self.run = replace(self.run, epochs=settings.epochs, learning_rate=settings.learning_rate)
        if settings.objective == "hs":
            kept = subsampled(vocabulary.counts, settings.sample)
            model.set_tree(Tree.balanced(len(kept)) if settings.tree == "balanced" else huffman_tree(kept))
        start = self.allocate(model, corpus, len(vocabulary) - (settings.objective == "hs"))
        fill_at_random(model.word_vectors, np.random.default_rng(settings.seed))
        if vectors is not None:
            copy_rows(vectors.matrix, rows, model)
        return held_near(self, start, earlier_counts) if earlier_counts.any() else start

    def adopted(self, vectors: Vectors, settings: WordSettings) -> Start:
        """Another tool's vectors as a whole model, with the corpus's new words among them."""
        reading = spelling_of(vectors, self._tokenizer())
        model = WordModel(settings.fitted(reading, (), "text spelt as these vectors are")).set_phrases([])
        counted = self._count(model.rules)
        added = new_words(counted.census, vectors.index, settings.min_count)
        words = vectors.words + added
        earlier_counts = np.pad(vectors.likely_counts.astype(int), (0, len(added)))
        counts = earlier_counts + counted.census.counts_of(words)
        order = np.argsort(-counts, kind="stable")
        dim, sample = vectors.matrix.shape[1], _sample(len(words), counts.sum())
        model.settings = replace(model.settings, dim=dim, sample=sample)
        model.set_words(Vocabulary([words[word] for word in order.tolist()], counts[order]))
        start = self.allocate(model, counted.in_windows(model.index.words), len(words) - 1)
        if not covers(rows := np.where(order < len(vectors.words), order, -1), start.corpus):
            raise DataError(f"The vectors know little of {self.source.name}. Is it in their language?")
        copy_rows(vectors.matrix, rows, model)
        model.history.append({"phase": "update", "words_added": len(added)})
        return held_near(self, start, earlier_counts[order])

    def _tokenizer(self) -> str:
        return self.team.gather(tokenizer_for(self.source.preview(self.team.share)))[0]

    def _count(self, rules: Rules) -> CountedCorpus:
        counted = self.read(self.source, rules)
        self.source.report(counted.census.lines, f"{counted.census.tokens:,} tokens")
        return counted

    def updated(self, old: WordModel, min_count: int, epochs: int | None) -> Start:
        """The old model with the corpus's counts added and its new words grafted in."""
        start = grown_start(self, old, self._count(old.rules), min_count)
        if epochs is None:
            epochs = self.update_epochs(old.settings, start.corpus.counts.sum() / start.model.counts.sum())
        self.run = replace(self.run, epochs=epochs, salt=len(old.history) + 1)
        return start

    def read_as(self, model: WordModel, source: Source) -> EncodedCorpus:
        return self.read(source, model.rules).in_windows(model.index.words)

    def epochs(self, settings: WordSettings, counts: np.ndarray) -> int:
        """A quarter of the text gets nearly three times the epochs, up to where more would overfit."""
        if counts.sum() < _FEW_TOKENS:
            log.info("This text is too small for good vectors, which take a million tokens or more.")
        fewest = _FEWEST_EPOCHS[settings.arch] if settings.has_pilot else _FEWEST_WITHOUT_PILOT
        return int(np.clip(fewest * (_AMPLE_TOKENS / counts.sum()) ** 0.75, fewest, _MOST_EPOCHS))

    def update_epochs(self, settings: WordSettings, new_share: float) -> int:
        return settings.epochs

    def recipe(self, model: WordModel) -> Recipe:
        """How to train on a tree."""
        return _RECIPES[model.settings.arch]

    def blend(self, trainer: Trainer) -> None:
        """Only a small corpus gains. Vectors that came from elsewhere stay in their own space."""
        model = trainer.model
        weight = float(np.interp(model.counts.sum(), _BLENDED_TOKENS, (_BLEND.weight, 0)))
        can_fit = len(model.counts) > _WORDS_PER_DIMENSION * model.settings.dim
        is_new = not self.run.salt and not model.has_borrowed_start
        if model.blended_vectors is not None or (is_new and weight and can_fit):
            _BLEND._replace(weight=weight).apply(model, trainer.corpus, trainer.team)

    def plan(self, model: WordModel, corpus: EncodedCorpus, held_out: EncodedCorpus | None) -> list[Step]:
        run, settings, plan = self.run, model.settings, list[Step]()
        pilot_seed, seed = np.random.default_rng([settings.seed, run.salt]).integers(2**63, size=2).tolist()
        recipe = self.recipe(model) if model.tree else _NEGATIVE_RECIPES[settings.arch]
        recipe = recipe.at_scale(model.history[0].get("scale", 1.0) if model.history else 1.0)
        if run.fits_nodes:
            still = Windows(model, corpus, recipe._replace(pace_factors=(0, recipe.pace_factors[1])))
            schedule = Schedule(pilot_seed, 0, run.learning_rate, run.learning_rate * FINAL_RATE)
            plan += [Step("pilot", lambda own: own.learn("pilot", still, schedule, run.learning_rate), 1)]
        elif settings.has_pilot and not run.salt:
            rate = _PILOT_RATE * min(1, run.learning_rate / settings.default_rate)
            share = min(1.0, max(_PILOT_TOKENS, _PILOT_TOKENS_PER_WORD * len(model.counts)) / corpus.tokens)
            schedule = Schedule(pilot_seed, 0, rate, rate * FINAL_RATE, share)
            plan += [Step("pilot", partial(_pilot, schedule), share), Step("regrouping", _regroup)]
        examples = Windows(model, corpus, recipe)
        validation = (Windows(model, held_out), held_out) if held_out else None
        for n in range(1, run.epochs + 1):
            epoch, report = epoch_steps(run, n, seed, examples, validation)
            ends_update = (run.salt or run.fits_nodes) and n == run.epochs
            plan += [epoch, Step("settling", settle), report] if ends_update else [epoch, report]
        plan += [Step("blending", self.blend)] if run.epochs else []
        return [*plan, Step("subwords", _fit_subwords)] if settings.subwords else plan


def rehearse() -> None:
    """Call the kernels that a run needs once it has read its corpus, bar those that depend on --dim."""
    tree, points = huffman_tree(counts := np.ones(2, np.int64)), aligned_zeros(2, 1)
    tree_router(tree, (), np.zeros(1, np.int32))
    regroup(tree, points, counts, points, 1, ignore)


def _sample(n_words: int, tokens: int) -> float:
    """Never so low as to thin out a word of the mean frequency, or one with few tokens."""
    return float(f"{min(1, max(WordSettings.sample, 1 / n_words, _SAFE_COUNT / tokens)):.2g}")


def _pilot(schedule: Schedule, trainer: Trainer) -> None:
    """A fast CBOW pass, whose rough vectors show which words belong together."""
    model, corpus = trainer.model, trainer.corpus
    # Below the mean frequency, subsampling would thin out every word of a small vocabulary.
    sample = min(model.settings.sample, max(_PILOT_SAMPLE, 1 / len(model.counts)))
    window = min(model.settings.window, _PILOT_WINDOW)
    fast = Windows(model, corpus, _PILOT_RECIPE, arch="cbow", context="mean", sample=sample, window=window)
    totals = trainer.learn("pilot", fast, schedule, schedule.first_rate)
    tokens = round(corpus.tokens * schedule.share)
    model.history.append({"phase": "pilot", "tokens": tokens, "loss": totals.mean_loss})
    announce("pilot", model.history[-1])


def _regroup(trainer: Trainer) -> None:
    """Replace the tree with one learned from the pilot's vectors. The leader's tree serves all the ranks."""
    model, parameters, threads = trainer.model, trainer.parameters, trainer.team.threads
    kept, nodes = subsampled(model.counts, model.settings.sample), parameters.matrix[parameters.n_words :]
    work = partial(regroup, model.tree, model.word_vectors, kept, nodes[: len(kept)], threads)
    model.set_tree(trainer.alone("regrouping", work))
    nodes[: len(kept)] = 0  # which served as scratch
    if not model.has_borrowed_start:
        is_sum = model.settings.arch == "cbow" and model.settings.context == "sum"
        model.word_vectors *= _WARM_START * (2 / model.settings.mean_contexts if is_sum else 1)
    model.history.append({"phase": "regrouping"})


def _fit_subwords(trainer: Trainer) -> None:
    if (model := trainer.model).learnt.any():
        model.arrays |= trainer.alone("subwords", partial(model.spelled_arrays, trainer.team.threads))
