"""Training a classifier: its weighted words, its tree of labels, its steps, and its calibration."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from w2v_hs.errors import DataError, SettingsError, log
from w2v_hs.kernels.layouts import Bags
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.kernels.wide import Scratch, add_to_labels
from w2v_hs.labels.lines import Bagger, Documents, LabelledLines
from w2v_hs.labels.model import FLAT_LABELS, LabelModel, LabelTree, check_holds_classifier
from w2v_hs.labels.search import probabilities
from w2v_hs.labels.settings import LabelSettings
from w2v_hs.labels.texts import Labelled, Labels
from w2v_hs.learning import NO_COPIES, Parameters
from w2v_hs.matrices import product, unit
from w2v_hs.model.spelling import Phrase, Rules
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import pack
from w2v_hs.settings import Settings
from w2v_hs.text.prose import fit_spelling, tokenizer_for
from w2v_hs.training.job import CountedCorpus, Job, copy_rows, fill_at_random, shared_rows
from w2v_hs.training.trainer import Start, Step, epoch_steps
from w2v_hs.trees.regrouping import regroup
from w2v_hs.trees.tree import Tree

_MANY_WORDS = 80_000  # past this, those that occur once would double the model, and add little
_FEWEST_EPOCHS, _MOST_EPOCHS, _FEW_LINES = 3, 12, 8000
_RATE_BY_EPOCHS, _RATES = 0.4, (0.05, 0.1)
_HOT_WORDS = 32  # the other words get so few updates that merging copies of them would lose too much
_PROJECTED_DIM = 128
_CHILD_LENGTH = 2.0
_GIVEN_LENGTH = 0.2  # longer starting vectors outweigh what the labels teach
_FEWEST_NODES, _MOST_NODES = 30, 3000  # to calibrate on
_CONTENDING = 0.15  # where a line may have several labels, the many low scores would drown out the answers
_CALIBRATION_ROUNDS = 6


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

    def fresh(
        self, model: LabelModel, given: Collection[str], phrases: list[Phrase], vectors: Vectors | None
    ) -> Start:
        """Word vectors are zero, unless there are `vectors`, and the children's vectors are random."""
        source = self.source
        tokenizer = tokenizer_for(source.preview()).replace("segment", "words")
        model.settings = fit_spelling(model.settings, tokenizer, given, "--phrases" * bool(phrases))
        rules = Rules(model.spelling, phrases)
        counted, labels = self.read(source, rules, keep_blank_lines=True), source.labels()
        source.report(source.n_lines, f"{len(labels.names):,} labels, such as {repr(labels.names[:3])[1:-1]}")
        if len(labels.names) == 1:
            raise DataError(f"{source.name} has only one label, {labels.names[0]!r}. It needs two or more.")
        census = counted.census
        if "min_count" not in given and np.count_nonzero(census.counts) + len(labels.names) > _MANY_WORDS:
            model.settings = replace(model.settings, min_count=2)
        model.set_words(census.vocabulary(model.settings.min_count, model.settings.max_vocab), rules.phrases)
        model.learnt[:], model.label_separator = True, labels.separator
        lines = LabelledLines(counted.number(model.index.words), labels.pairs, labels.mentions)
        model.word_weights = lines.weigh(source.name)
        settings = model.settings = _fitted(model.settings, lines.n_lines, len(labels.names), given)
        self.run = replace(self.run, epochs=settings.epochs, learning_rate=settings.learning_rate)
        generator = np.random.default_rng(settings.seed)
        _set_labels(model, labels, lines, generator, self.team.threads)
        start = self.allocate(model, _corpus(model, counted, labels, source.n_lines, True), len(model.priors))
        fill_at_random(model.node_vectors, generator)
        model.node_vectors *= _CHILD_LENGTH * (3 * settings.dim) ** 0.5
        if vectors is not None:
            centred = _GIVEN_LENGTH * unit(vectors.matrix - vectors.matrix.mean(axis=0))
            copy_rows(centred, shared_rows(vectors, model), model)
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
            plan += epoch_steps(run, n, seed, examples, validation, Settings.learning_rate)
            if n == blind_epochs:
                plan.append(Step("calibration", lambda _: _calibrate(model, corpus)))
                examples = Documents(model, corpus, held_out_pace=run.epochs / (run.epochs - n))
        return plan


def _fitted(settings: LabelSettings, lines: int, n_labels: int, given: Collection[str]) -> LabelSettings:
    epochs = int(np.clip(_MOST_EPOCHS * (_FEW_LINES / lines) ** 0.4, _FEWEST_EPOCHS, _MOST_EPOCHS))
    rate = np.clip(_RATE_BY_EPOCHS / (settings.epochs if "epochs" in given else epochs), *_RATES).round(3)
    chosen = {"dim": 256 if n_labels > FLAT_LABELS else 128, "epochs": epochs, "learning_rate": float(rate)}
    return settings.fitted(chosen, given, f"{lines:,} lines and {n_labels:,} labels")


def _set_labels(
    model: LabelModel, labels: Labels, lines: LabelledLines, generator: np.random.Generator, threads: int
) -> None:
    """Group the labels whose lines have similar words, as seen through a random projection."""
    counts = np.bincount(labels.pairs & 0xFFFFFFFF)
    if len(counts) <= FLAT_LABELS:
        tree, order = LabelTree(np.array([0, len(counts)], np.int32)), np.argsort(-counts, kind="stable")
    else:
        projection = Parameters(len(model.word_weights), 0, _PROJECTED_DIM, 1)
        fill_at_random(projection.word_vectors, generator)
        sums = aligned_zeros(len(counts), _PROJECTED_DIM)
        for bags in lines.in_order():
            add_to_labels(projection.view(0, NO_COPIES)[0], bags, Scratch.of(0, _PROJECTED_DIM), sums)
        grouped = regroup(Tree.balanced(len(counts)), unit(sums), counts, sums, threads, lambda _: False)
        assert grouped is not None
        tree, order = LabelTree.from_balanced(grouped)
    model.multi_label = len(labels.pairs) > lines.n_lines
    model.packed_labels, model.label_counts = pack([labels.names[n] for n in order.tolist()]), counts[order]
    model.label_tree = tree.starts
    model.priors = tree.priors(counts[order] / lines.n_lines, not model.multi_label)
    guess = 1 if model.multi_label else 3.4 + 1.6 * np.log(min(len(counts), 100) - 1)
    model.sharpness = np.array([guess], np.float32)  # until it is measured


def _corpus(
    model: LabelModel, counted: CountedCorpus, labels: Labels, n_lines: int, with_names: bool
) -> LabelledLines:
    """With the model's own numbers for the labels. Among many most are rare, so each learns its name too."""
    places = {label: place for place, label in enumerate(model.labels)}
    numbers = np.array([places.get(name, -1) for name in labels.names])
    mentions = np.zeros(len(places), np.int64)
    mentions[numbers[numbers >= 0]] = labels.mentions[numbers >= 0]
    own = numbers[labels.pairs & 0xFFFFFFFF]
    if not len(pairs := np.sort((labels.pairs >> 32 << 32 | own)[own >= 0])):
        raise DataError(f"No line of {counted.census.name} has a label that the training data had.")
    if with_names and len(places) > FLAT_LABELS:
        names = (re.findall(r"[^\W_]+", model.spelling.fold(label)) for label in model.labels)
        counted.spool.append(counted.lexicon.ids([word for name in names for word in (*name, "")]))
        pairs = np.append(pairs, (n_lines + np.arange(len(places))) << 32 | np.arange(len(places)))
    corpus = LabelledLines(counted.number(model.index.words), pairs, mentions)
    corpus.bagger = Bagger(model.word_weights)
    return corpus


def _calibrate(model: LabelModel, corpus: LabelledLines) -> None:
    """Set the sharpness with the least squared error on the held-out lines."""
    scored = (_scored_nodes(model, bags, corpus.held_out(bags)) for bags in corpus.in_order())
    nodes = list(islice(chain.from_iterable(scored), _MOST_NODES))
    if len(nodes) < _FEWEST_NODES:
        log.warning("There are too few lines to calibrate the probabilities, so they are rough.")
        return
    scores, is_true = map(np.concatenate, zip(*nodes, strict=True))
    starts = np.cumsum([0, *(len(own) for own, _ in nodes)])
    counted = (scores > _CONTENDING) | (not model.multi_label)
    low, high = 0.5, 3.0 if model.multi_label else 30.0
    for _ in range(_CALIBRATION_ROUNDS if counted.any() else 0):
        tried = np.geomspace(low, high, 5).tolist()
        chances = (probabilities(scores, starts, value, model.multi_label) for value in tried[1:-1])
        best = 1 + np.argmin([np.square(own - is_true)[counted].sum(dtype=float) for own in chances])
        low, high = tried[best - 1], tried[best + 1]
    model.sharpness = np.array([(low * high) ** 0.5], np.float32)


def _scored_nodes(model: LabelModel, bags: Bags, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """For each node above a chosen line's labels, its children's scores, and which of them are true."""
    tree = model.tree
    for line in np.flatnonzero(chosen & (np.diff(bags.starts) > 0)).tolist():
        words, labels = (slice(*starts[line : line + 2]) for starts in (bags.starts, bags.label_starts))
        hidden = product(bags.weights[words], model.word_vectors[bags.words[words]])
        true = {child for label in bags.labels[labels].tolist() for child in tree.path(label)}
        for node in sorted({tree.parents[child] for child in true}):
            first, stop = tree.starts[node : node + 2].tolist()
            is_true = np.zeros(stop - first, bool)
            is_true[[child - first for child in true if first <= child < stop]] = True
            yield product(model.node_vectors[first:stop], hidden) + model.priors[first:stop], is_true
