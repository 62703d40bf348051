"""What a classifier's run begins with: its words and their weights, its labels, and their tree."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from w2v_hs.corpus.bags import Bagger
from w2v_hs.corpus.counting import Census
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.labels import MARK, find_separator, label_of, label_tokens_in
from w2v_hs.corpus.lines import in_whole_lines
from w2v_hs.corpus.tokens import Rules
from w2v_hs.errors import DataError
from w2v_hs.kernels.batch import Bags
from w2v_hs.kernels.rows import aligned_zeros
from w2v_hs.kernels.wide import Scratch, add_to_labels
from w2v_hs.matrices import unit
from w2v_hs.model.trained import Phrase, TrainedModel, vocabulary_arrays
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import Vocabulary, pack
from w2v_hs.settings import Settings
from w2v_hs.storage.streams import is_stream
from w2v_hs.training.defaults import suited_to_labels
from w2v_hs.training.job import Job
from w2v_hs.training.parameters import NO_COPIES, Parameters
from w2v_hs.training.reading import CountedCorpus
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
    counted, settings = _read(job, settings, chosen, phrases)
    vocabulary, tokens = _words_and_labels(counted.census, settings)
    labels, n_words = [label_of(token) for token in tokens], len(vocabulary)
    corpus = counted.number([*vocabulary.words, *tokens])
    lines, word_lines, label_lines = _count_lines(job.source.name, corpus, n_words, len(labels))
    weights = (np.log((1 + lines) / (1 + word_lines)).clip(0) + 1).astype(np.float32)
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
    corpus = counted.labelled(model, with_names=True)
    parameters = allocate(settings, job, corpus, (n_words, tree.n_children))
    fill_at_random(parameters.node_vectors, generator)
    parameters.node_vectors *= _CHILD_LENGTH * (3 * settings.dim) ** 0.5
    if given is not None:
        centred = _GIVEN_LENGTH * unit(given.matrix - given.matrix.mean(axis=0))
        copy_shared(Vectors(given.index, centred), model, parameters)
    return Start(model, parameters, corpus)


def _read(
    job: Job, settings: Settings, chosen: Collection[str], phrases: list[Phrase]
) -> tuple[CountedCorpus, Settings]:
    """Read again wherever the data shows that other rules suit it."""
    assert job.run.labelling is not None
    counted, (column, separator) = job.read(Rules.of(settings, phrases)), job.run.labelling
    if column and separator is None:
        cells = [label_of(token) for token in label_tokens_in(counted.census.lexicon.packed())]
        if separator := find_separator(
            job.source.name, cells, may_split=not any(map(is_stream, job.source.files))
        ):
            _log.info("Chose --label-separator %r, since cells hold several labels.", separator)
            job.split_labels(separator)
            counted = job.read(Rules.of(settings, phrases))
    if not phrases and "tokenizer" not in chosen and counted.census.looks_like_prose():
        settings = replace(
            settings, tokenizer="words", lowercase=settings.lowercase or "lowercase" not in chosen
        )
        _log.info("Chose --tokenizer words%s for raw prose.", " --lowercase" * settings.lowercase)
        counted = job.read(Rules.of(settings), counted.as_source())
    if "min_count" not in chosen and np.count_nonzero(counted.census.counts) > _MANY_WORDS:
        settings = replace(settings, min_count=2)
    return counted, replace(settings, label_separator=separator)


def _words_and_labels(census: Census, settings: Settings) -> tuple[Vocabulary, list[str]]:
    tokens = label_tokens_in(census.lexicon.packed())
    if not tokens:
        raise DataError(
            f"Found no labels in {census.name}. Start each line with {MARK}NAME, or give a table's "
            "--column and --label-column."
        )
    if len(tokens) == 1:
        raise DataError(
            f"{census.name} has only one label, {label_of(tokens[0])!r}. A classifier needs two or more."
        )
    counts = census.counts.copy()
    counts[census.lexicon.ids(tokens)] = 0
    words = replace(census, name=f"the text of {census.name}", counts=counts)
    return words.vocabulary(settings.min_count, settings.max_vocab), tokens


def _bags(corpus: EncodedCorpus, weights: np.ndarray, n_labels: int) -> Iterator[Bags]:
    bagger = Bagger(weights, n_labels)
    return (bagger(ids, corpus.word_numbers) for ids in in_whole_lines(corpus.spool))


def _count_lines(
    name: str, corpus: EncodedCorpus, n_words: int, n_labels: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """How many lines have a label, each word and each label."""
    word_lines, label_lines = np.zeros(n_words, np.int64), np.zeros(n_labels, np.int64)
    kinds = np.zeros(4, np.int64)
    for bags in _bags(corpus, np.ones(n_words, np.float32), n_labels):
        np.add.at(word_lines, bags.words, 1)
        np.add.at(label_lines, bags.labels, 1)
        kinds += np.bincount((np.diff(bags.starts) > 0) + 2 * (np.diff(bags.label_starts) > 0), minlength=4)
    _, unlabelled, wordless, whole = kinds.tolist()
    if whole <= min(unlabelled, wordless) or not whole:
        raise DataError(
            f"Most lines of {name} have either labels or text. Put each text on the line of its labels."
        )
    if unlabelled:
        _log.warning("Skipped %s line(s) with no label.", f"{unlabelled:,}")
    if wordless:
        _log.warning("%s line(s) have labels but no word to learn from.", f"{wordless:,}")
    return whole + wordless, word_lines, label_lines


def _learn_tree(
    corpus: EncodedCorpus,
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
    for bags in _bags(corpus, weights, len(counts)):
        add_to_labels(projection.view(0, NO_COPIES)[0], bags, Scratch.of(0, _PROJECTED_DIM), sums)
    grouped = regroup(Tree.balanced(len(counts)), unit(sums), counts, sums, threads, lambda _: False)
    assert grouped is not None
    return LabelTree.from_balanced(grouped)
