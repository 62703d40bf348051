"""What a classifier's run begins with: its words and their weights, its labels, and their tree."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from w2v_hs.corpus.counting import looks_like_prose
from w2v_hs.corpus.lines import LabelledLines
from w2v_hs.corpus.tokens import Rules
from w2v_hs.errors import DataError
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.kernels.wide import Scratch, add_to_labels
from w2v_hs.matrices import unit
from w2v_hs.model.trained import Phrase, TrainedModel, vocabulary_arrays
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import pack
from w2v_hs.settings import Settings
from w2v_hs.training.defaults import suited_to_labels
from w2v_hs.training.job import Job
from w2v_hs.training.parameters import NO_COPIES, Parameters
from w2v_hs.training.starts import allocate, copy_shared, fill_at_random
from w2v_hs.training.trainer import Start
from w2v_hs.trees.label_tree import FLAT_LABELS, LabelTree
from w2v_hs.trees.regrouping import regroup
from w2v_hs.trees.tree import Tree

_log = logging.getLogger(__name__)
_MANY_WORDS = 80_000  # past this, those that occur once would double the model, and add little
_PROJECTED_DIM = 128
_CHILD_LENGTH = 2.0
_GIVEN_LENGTH = 0.2  # longer starting vectors outweigh what the labels teach


def classifier_start(
    job: Job, settings: Settings, chosen: Collection[str], phrases: list[Phrase], given: Vectors | None
) -> Start:
    """Word vectors are zero, unless `given`, and the children's vectors are random."""
    if not phrases and "tokenizer" not in chosen and looks_like_prose(job.source.preview()):
        settings = replace(
            settings, tokenizer="words", lowercase=settings.lowercase or "lowercase" not in chosen
        )
        _log.info("Chose --tokenizer words%s for raw prose.", " --lowercase" * settings.lowercase)
    counted = job.read(Rules.of(settings, phrases))
    found = job.source.labels()
    labels = found.names
    job.report(job.source.n_lines, f"{len(labels):,} labels, such as {', '.join(map(repr, labels[:3]))}")
    if len(labels) == 1:
        raise DataError(
            f"{job.source.name} has only one label, {labels[0]!r}. A classifier needs two or more."
        )
    if "min_count" not in chosen and np.count_nonzero(counted.census.counts) + len(labels) > _MANY_WORDS:
        settings = replace(settings, min_count=2)
    settings = replace(settings, label_separator=found.separator)
    vocabulary = counted.census.vocabulary(settings.min_count, settings.max_vocab)
    n_words, text = len(vocabulary), counted.number(vocabulary.words)
    corpus = LabelledLines(text, found.pairs, found.mentions, np.ones(n_words, np.float32))
    lines, (word_lines, label_lines) = (
        corpus.n_lines,
        _count_lines(job.source.name, corpus, n_words, len(labels)),
    )
    weights = (np.log((1 + lines) / (1 + word_lines)).clip(0) + 1).astype(np.float32)
    corpus = LabelledLines(text, found.pairs, found.mentions, weights)
    settings = replace(settings, labels="one" if label_lines.sum() == lines else "several")
    settings = suited_to_labels(settings, lines, len(labels), chosen)
    generator = np.random.default_rng(settings.seed)
    tree, order = _learn_tree(corpus, weights, label_lines, generator, job.team.threads)
    priors = tree.priors(label_lines[order] / lines, settings.labels == "one")
    sharpness = (
        3.4 + 1.6 * np.log(min(len(labels), 100) - 1) if settings.labels == "one" else 1
    )  # until it is measured
    labels = [labels[label] for label in order.tolist()]
    arrays = vocabulary_arrays(vocabulary, phrases) | {
        "learnt": np.ones(n_words, bool),
        "word_weights": weights,
    }
    arrays |= {"labels": pack(labels), "label_counts": label_lines[order], "label_tree": tree.starts}
    model = TrainedModel(
        arrays | {"priors": priors, "sharpness": np.array([sharpness], np.float32)}, settings
    )
    corpus = counted.labelled(model, found, job.source.n_lines, with_names=True)
    parameters = allocate(settings, job, corpus, (n_words, tree.n_children))
    fill_at_random(parameters.node_vectors, generator)
    parameters.node_vectors *= _CHILD_LENGTH * (3 * settings.dim) ** 0.5
    if given is not None:
        centred = _GIVEN_LENGTH * unit(given.matrix - given.matrix.mean(axis=0))
        copy_shared(Vectors(given.index, centred), model, parameters)
    return Start(model, parameters, corpus)


def _count_lines(
    name: str, corpus: LabelledLines, n_words: int, n_labels: int
) -> tuple[np.ndarray, np.ndarray]:
    """How many lines have each word and each label."""
    word_lines, label_lines, wordless = np.zeros(n_words, np.int64), np.zeros(n_labels, np.int64), 0
    for bags in corpus.in_order():
        np.add.at(word_lines, bags.words, 1)
        np.add.at(label_lines, bags.labels, 1)
        wordless += int((np.diff(bags.starts) == 0).sum())
    if corpus.n_lines - wordless <= min(corpus.n_unlabelled, wordless):
        raise DataError(
            f"Most lines of {name} have either labels or text. Put each text on the line of its labels."
        )
    if corpus.n_unlabelled:
        _log.warning("Skipped %s line(s) with no label.", f"{corpus.n_unlabelled:,}")
    if wordless:
        _log.warning("%s line(s) have labels but no word to learn from.", f"{wordless:,}")
    return word_lines, label_lines


def _learn_tree(
    corpus: LabelledLines,
    weights: np.ndarray,
    counts: np.ndarray,
    generator: np.random.Generator,
    threads: int,
) -> tuple[LabelTree, np.ndarray]:
    """Group the labels whose lines have similar words, as seen through a random projection.

    Also returns the labels in the order of the leaves.
    """
    if len(counts) <= FLAT_LABELS:
        return LabelTree.flat(len(counts)), np.argsort(-counts, kind="stable")
    projection, sums = (
        Parameters(len(weights), 0, _PROJECTED_DIM, 1),
        aligned_zeros(len(counts), _PROJECTED_DIM),
    )
    fill_at_random(projection.word_vectors, generator)
    for bags in corpus.in_order():
        add_to_labels(projection.view(0, NO_COPIES)[0], bags, Scratch.of(0, _PROJECTED_DIM), sums)
    grouped = regroup(Tree.balanced(len(counts)), unit(sums), counts, sums, threads, lambda _: False)
    assert grouped is not None
    return LabelTree.from_balanced(grouped)
