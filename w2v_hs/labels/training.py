"""Training a classifier: its weighted words, its tree of labels, its steps, and its calibration."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import DataError, SettingsError, ignore, log
from w2v_hs.kernels.helpers import Ragged
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.kernels.wide import Scratch, add_to_labels
from w2v_hs.labels.evaluation import LABEL_BITS, calibrate, pooled
from w2v_hs.labels.lines import Documents, LabelledLines
from w2v_hs.labels.model import FLAT_LABELS, LabelModel, LabelTree, check_holds_classifier
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.labels.texts import Labelled, Labels
from w2v_hs.learning import NO_COPIES, Parameters
from w2v_hs.matrices import unit
from w2v_hs.model.vectors import Vectors, Vocabulary, pack
from w2v_hs.text.prose import fit_spelling, spelling_of, tokenizer_for
from w2v_hs.text.spool import Census
from w2v_hs.training.job import CountedCorpus, Job, copy_rows, fill_at_random, shared_rows
from w2v_hs.training.trainer import Start, Step, epoch_steps
from w2v_hs.trees.building import regroup
from w2v_hs.trees.tree import Tree

_MANY_WORDS = 80_000  # past this, those that occur once would double the model, and add little
_FEWEST_EPOCHS, _MOST_EPOCHS, _FEW_LINES = 3, 12, 8000
_RATE_BY_EPOCHS, _RATES = 0.4, (0.05, 0.1)
_HOT_WORDS = 32  # the other words get so few updates that merging copies of them would lose too much
_DIMENSIONS_PER_LABEL = 1.5
_WORD_NGRAMS, _CHARACTERS = 0.8, 0.7  # their weights, where the words have 1
_ENOUGH_KNOWN = 0.6
_WORDS_SUFFICE = 0.75  # of the tokens repeat a word
_MOST_BUCKETS, _MOST_NGRAM_NUMBERS = 1 << 22, 1 << 24
_PROJECTED_DIM = 128
_CHILD_LENGTH = 2.0
_GIVEN_LENGTH = 0.2  # longer starting vectors outweigh what the labels teach


class LabelJob(Job):
    source: Labelled

    def __init__(self, *arguments: Any, separator: str | None, labels: tuple[Any, Any]) -> None:
        """`labels` are those of the data and of the held-out data, if they are given apart from the texts."""
        super().__init__(*arguments)
        self._separator, self._labels = separator, labels
        if self.team.share.of > 1:
            raise SettingsError("A classifier trains on one machine. Leave out --mpi.")
        for output in self.run.outputs:
            check_holds_classifier(output.format, output.path)

    def open(self, data: Any, left_out: list[Path], is_held_out: bool) -> Labelled:
        return Labelled(data, self.run.reader, self._separator, self._labels[is_held_out], left_out)

    def hot_rows(self, n_nodes: int) -> int:
        return min(n_nodes + _HOT_WORDS, 4096)

    def fresh(self, model: LabelModel, given: Collection[str], vectors: Vectors | None) -> Start:
        """Word vectors are zero, unless there are `vectors`, and the children's vectors are random."""
        source, lists = self.source, "--phrases" * bool(model.rules.phrases)
        tokenizer = tokenizer_for(source.preview()).replace("segment", "words")  # n-grams need no dictionary
        if vectors is not None and "tokenizer" not in given:
            model.settings = model.settings.fitted(spelling_of(vectors, tokenizer), given, "these vectors")
        else:
            model.settings = fit_spelling(model.settings, tokenizer, given, lists)
        counted = self.read(source, model.rules, keep_blank_lines=True)
        labels = source.labels()
        source.report(source.n_lines, f"{len(labels.names):,} labels, such as {repr(labels.names[:3])[1:-1]}")
        if len(labels.names) == 1:
            raise DataError(f"{source.name} has only one label, {labels.names[0]!r}. It needs two or more.")
        census = counted.census
        if "min_count" not in given and np.count_nonzero(census.counts) + len(labels.names) > _MANY_WORDS:
            model.settings = replace(model.settings, min_count=2)
        model.set_words(_vocabulary(model, census, vectors))
        model.learnt[:], model.label_separator = True, labels.separator
        text = counted.number(model.index.words)
        lines = LabelledLines(text, counted.lexicon, labels.pairs, labels.mentions)
        repeated = 1 - np.count_nonzero(census.counts == 1) / census.tokens
        settings = model.settings = _fitted(model.settings, lines.n_lines, len(labels.names), repeated, given)
        self.run = replace(self.run, epochs=settings.epochs, learning_rate=settings.learning_rate)
        _set_features(model, lines, source.name, repeated)
        generator = np.random.default_rng(settings.seed)
        _set_labels(model, labels, lines, generator, self.team.threads)
        corpus = _corpus(model, counted, labels, source.n_lines, True)
        start = self.allocate(model, corpus, len(model.priors))
        fill_at_random(model.node_vectors, generator)
        model.node_vectors *= _CHILD_LENGTH * (3 * settings.dim) ** 0.5
        if vectors is not None:
            centred = vectors.matrix - vectors.matrix.mean(axis=0)
            centred *= _GIVEN_LENGTH / (np.sqrt(np.vecdot(centred, centred)).mean() or 1)
            copy_rows(centred, shared_rows(vectors, model), model)
            _fit_children(model, corpus)
        return start

    def read_as(self, model: LabelModel, source: Labelled) -> LabelledLines:
        counted = self.read(source, model.rules, keep_blank_lines=True)
        return _corpus(model, counted, source.labels(model.labels), source.n_lines, source is self.source)

    def plan(self, model: LabelModel, corpus: LabelledLines, held_out: LabelledLines | None) -> list[Step]:
        """Some lines sit out the first epochs to calibrate the probabilities, and then catch up."""
        run, plan, blind_epochs = self.run, list[Step](), 2 * self.run.epochs // 3
        _, seed = np.random.default_rng([model.settings.seed, 0]).integers(2**63, size=2).tolist()
        examples = Documents(model, corpus, 0 if blind_epochs else 1)
        validation = (Documents(model, held_out), held_out) if held_out else None
        if not blind_epochs:
            log.warning("One epoch is too few to calibrate the probabilities, so they are rough.")
        for n in range(1, run.epochs + 1):
            plan += epoch_steps(run, n, seed, examples, validation)
            if n == blind_epochs:
                plan.append(Step("calibration", lambda _: calibrate(model, corpus)))
                examples = Documents(model, corpus, held_out_pace=run.epochs / (run.epochs - n))
        return plan


def _vocabulary(model: LabelModel, census: Census, vectors: Vectors | None) -> Vocabulary:
    """Starting vectors bring their commonest words, so that a label reaches texts unlike its few examples."""
    own = census.vocabulary(model.settings.min_count, model.settings.max_vocab)
    brought = map(model.spelling.fold, vectors.words[:_MANY_WORDS] if vectors else ())
    words = [*filter(None, dict.fromkeys([*own.words, *brought]))][: model.settings.max_vocab]
    return Vocabulary(words, np.pad(own.counts, (0, len(words) - len(own)), constant_values=1))


def _fitted(
    settings: LabelSettings, lines: int, n_labels: int, repeated: float, given: Collection[str]
) -> LabelSettings:
    """`repeated` is the share of the tokens whose word occurs again."""
    epochs = int(np.clip(_MOST_EPOCHS * (_FEW_LINES / lines) ** 0.4, _FEWEST_EPOCHS, _MOST_EPOCHS))
    rate = np.clip(_RATE_BY_EPOCHS / (settings.epochs if "epochs" in given else epochs), *_RATES).round(3)
    dim = 256 if n_labels > FLAT_LABELS else min(128, 8 * math.ceil(_DIMENSIONS_PER_LABEL * n_labels / 8))
    chosen: dict[str, Any] = {"dim": dim, "epochs": epochs, "learning_rate": float(rate), "word_ngrams": 2}
    chosen["char_ngrams"] = "4-4" if repeated > _WORDS_SUFFICE else "1-4"
    return settings.fitted(chosen, given, f"{lines:,} lines and {n_labels:,} labels")


def _set_features(model: LabelModel, lines: LabelledLines, name: str, repeated: float) -> None:
    """Give rows to the n-grams that the most lines have, and weigh each row by its rarity among the lines.

    The fewer words recur, as in Chinese or in many languages at once, the more the characters count.
    """
    settings, n_words, (shortest, longest) = model.settings, len(model.counts), model.settings.lengths
    shares = np.array([1, _WORD_NGRAMS * (settings.word_ngrams > 1), _CHARACTERS * (longest > 0)])
    shares[:2] *= max(repeated, 0.1) ** 2
    per_token = settings.word_ngrams - 1 + 5 * (longest - shortest + 1) * (longest > 0)
    model.n_buckets = min(4 * per_token * lines.tokens, _MOST_BUCKETS) | bool(per_token)
    model.shares = (shares / np.linalg.norm(shares)).tolist()
    model.buckets = np.arange(model.n_buckets, dtype=np.int32)
    model.word_weights = np.ones(n_words + model.n_buckets, np.float32)
    word_lines, ngram_lines = np.split(lines.use(model.features).count_lines(name), [n_words])
    buckets = np.flatnonzero(ngram_lines > 1)
    commonest = np.argsort(-ngram_lines[buckets], kind="stable")[: _MOST_NGRAM_NUMBERS // settings.dim]
    buckets = np.sort(buckets[commonest])
    model.buckets = buckets.astype(np.int32) if len(buckets) else None
    row_lines = np.concatenate([word_lines, ngram_lines[buckets]])
    model.word_weights = (np.log((1 + lines.n_lines) / (1 + row_lines)).clip(0) + 1).astype(np.float32)
    model.enough_known = _ENOUGH_KNOWN
    lines.use(model.features)


def _set_labels(
    model: LabelModel, labels: Labels, lines: LabelledLines, generator: np.random.Generator, threads: int
) -> None:
    """Group the labels whose lines have similar words, as seen through a random projection."""
    counts = np.bincount(labels.pairs & LABEL_BITS)
    if len(counts) <= FLAT_LABELS:
        tree, order = LabelTree(np.array([0, len(counts)], np.int32)), np.argsort(-counts, kind="stable")
    else:
        projection = Parameters(len(model.word_weights), 0, _PROJECTED_DIM, 1)
        fill_at_random(projection.word_vectors, generator)
        sums = aligned_zeros(len(counts), _PROJECTED_DIM)
        for bags in lines.in_order():
            add_to_labels(projection.view(0, NO_COPIES)[0], bags, Scratch.of(0, _PROJECTED_DIM), sums)
        grouped = regroup(Tree.balanced(len(counts)), unit(sums), counts, sums, threads, ignore)
        tree, order = LabelTree.from_balanced(grouped)
    model.multi_label = len(labels.pairs) > lines.n_lines
    model.packed_labels, model.label_counts = pack([labels.names[n] for n in order.tolist()]), counts[order]
    model.label_tree = tree.starts
    model.priors = tree.priors(counts[order] / lines.n_lines, not model.multi_label)
    guess = 1 if model.multi_label else 3.4 + 1.6 * np.log(min(len(counts), 100) - 1)
    model.sharpness = np.array([guess], np.float32)  # until it is measured


def _fit_children(model: LabelModel, corpus: LabelledLines) -> None:
    """Regress the labels on the given vectors, with the ridge that best predicts each line from the rest."""
    if model.tree.first_leaf:
        return
    bags = corpus.read(np.array([[0, min(corpus.n_lines, _FEW_LINES)]]))
    texts = np.array([pooled(model, bags, line) for line in range(len(bags.starts) - 1)], float)
    true = np.zeros((len(texts), len(model.priors)))
    true[Ragged(bags.label_starts, bags.labels).owners, bags.labels] = 1
    seen = ~corpus.held_out(bags) | (corpus.n_lines < _FEW_LINES / 10)
    left, sizes, right = np.linalg.svd(texts[seen], full_matrices=False)
    wanted, tried = (true - model.priors)[seen], []
    for ridge in np.geomspace(0.01, 100, 13) * np.mean(sizes**2) + 1e-12:
        kept = sizes**2 / (sizes**2 + ridge)
        errors = (wanted - left * kept @ (left.T @ wanted)) / (1 - left**2 @ kept)[:, None]
        tried.append((np.square(errors).sum(), ridge))
    children = (right.T * (sizes / (sizes**2 + min(tried)[1])) @ (left.T @ wanted)).T
    if scale := np.sqrt(np.vecdot(children, children).mean()) / _CHILD_LENGTH:
        model.word_vectors *= scale
        model.node_vectors[:] = children / scale


def _corpus(
    model: LabelModel, counted: CountedCorpus, labels: Labels, n_lines: int, with_names: bool
) -> LabelledLines:
    """With the model's own numbers for the labels. Among many most are rare, so each learns its name too."""
    places = {label: place for place, label in enumerate(model.labels)}
    numbers = np.array([places.get(name, -1) for name in labels.names])
    mentions = np.zeros(len(places), np.int64)
    mentions[numbers[numbers >= 0]] = labels.mentions[numbers >= 0]
    own = numbers[labels.pairs & LABEL_BITS]
    if not len(pairs := np.sort((labels.pairs >> 32 << 32 | own)[own >= 0])):
        raise DataError(f"No line of {counted.census.name} has a label that the training data had.")
    if with_names and len(places) > FLAT_LABELS:
        names = (re.findall(r"[^\W_]+", model.spelling.fold(label)) for label in model.labels)
        counted.spool.append(counted.lexicon.ids([word for name in names for word in (*name, "")]))
        pairs = np.append(pairs, (n_lines + np.arange(len(places))) << 32 | np.arange(len(places)))
    text = counted.number(model.index.words)
    return LabelledLines(text, counted.lexicon, pairs, mentions).use(model.features)
