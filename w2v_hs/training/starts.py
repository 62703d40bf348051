"""What a fresh run and a resumed one begin with."""

import logging
from collections.abc import Collection

import numpy as np

from w2v_hs.corpus.counting import looks_like_prose
from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.tokens import Rules
from w2v_hs.errors import DataError
from w2v_hs.model.trained import Phrase, TrainedModel, vocabulary_arrays
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import Vocabulary, subsampled
from w2v_hs.settings import Settings
from w2v_hs.training.defaults import suited
from w2v_hs.training.job import Job
from w2v_hs.training.parallel.merging import HOT_CLASSIFIER_WORDS, HOT_ROWS, count_workers
from w2v_hs.training.parameters import Parameters
from w2v_hs.training.run import Position
from w2v_hs.training.trainer import Start
from w2v_hs.trees.huffman import huffman_tree
from w2v_hs.trees.tree import Tree

_log = logging.getLogger(__name__)
_BLOCK_NUMBERS = 1 << 16


def fresh_start(
    job: Job,
    settings: Settings,
    chosen: Collection[str],
    vocabulary: Vocabulary | None,
    phrases: list[Phrase],
    given: Vectors | None,
) -> Start:
    """Word vectors are small and random, unless `given`. Node vectors are zero.

    `chosen` names the settings that are not to be fitted to the corpus.
    """
    is_prose = looks_like_prose(job.source.preview(job.team.share))
    counted = job.read(Rules.of(settings, phrases))
    job.report(counted.census.lines, f"{counted.census.tokens:,} tokens")
    if vocabulary is None:
        vocabulary = counted.census.vocabulary(settings.min_count, settings.max_vocab)
    job.summary.looks_like_prose = settings.tokenizer == "whitespace" and is_prose
    corpus = counted.encode(vocabulary.words)
    del counted
    settings = suited(settings, corpus.counts, chosen)
    parameters = allocate(settings, job, corpus)
    arrays = vocabulary_arrays(vocabulary, phrases) | {"learnt": np.zeros(len(vocabulary), bool)}
    if settings.objective == "hs":
        kept = subsampled(vocabulary.counts, settings.sample)
        tree = Tree.balanced(len(vocabulary)) if settings.tree == "balanced" else huffman_tree(kept)
        arrays["tree"] = tree.children
    fill_at_random(parameters.word_vectors, np.random.default_rng(settings.seed))
    model = TrainedModel(arrays, settings)
    if given is not None:
        copy_shared(given, model, parameters)
    return Start(model, parameters, corpus)


def resumed_start(job: Job, checkpoint: TrainedModel, position: Position) -> Start:
    corpus = job.read_as(checkpoint)
    before, now = job.run.order_digests, job.team.gather(corpus.order_digest)
    if corpus.counts_digest != job.run.counts_digest or (len(before) == len(now) and before != now):
        raise DataError(
            f"The text of {job.source.name} is not what this run began with. Give the original corpus, "
            "or use w2v-hs update to train the checkpoint on new text."
        )
    parameters = allocate(
        checkpoint.settings, job, corpus, (len(checkpoint.learnt), len(checkpoint.node_vectors))
    )
    parameters.load(checkpoint)
    return Start(checkpoint, parameters, corpus, position)


def allocate(
    settings: Settings, job: Job, corpus: EncodedCorpus, rows: tuple[int, int] | None = None
) -> Parameters:
    """So many `rows` of words and of nodes: by default, those for predicting the corpus's own words."""
    rows = rows or (len(corpus.counts), len(corpus.counts) - (settings.objective == "hs"))
    hot_rows = HOT_ROWS if settings.labels == "none" else min(rows[1] + HOT_CLASSIFIER_WORDS, 2 * HOT_ROWS)
    return Parameters(*rows, settings.dim, count_workers(job.team.threads, corpus.size), hot_rows)


def fill_at_random(matrix: np.ndarray, generator: np.random.Generator) -> None:
    rows = max(1, _BLOCK_NUMBERS // matrix.shape[1])
    for start in range(0, len(matrix), rows):
        matrix[start : start + rows] = random_start(generator, matrix[start : start + rows].shape)


def random_start(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    start = generator.random(shape, np.float32)
    start -= 0.5
    start *= 2 / shape[1]
    return start


def copy_shared(vectors: Vectors, model: TrainedModel, parameters: Parameters) -> None:
    """Copy in the vectors of the words that both have. An exact spelling wins."""
    folded = {model.spelling.fold(word): row for row, word in reversed(list(enumerate(vectors.words)))}
    rows = np.array(
        [vectors.index.numbers.get(word, folded.get(word, -1)) for word in model.vocabulary.words]
    )
    shared = np.flatnonzero(rows >= 0)
    parameters.word_vectors[shared] = vectors.matrix[rows[shared]]
    model.learnt[shared] = True
    _log.info("The starting vectors cover %s of the %s words.", f"{len(shared):,}", f"{len(rows):,}")
    model.history.append({"phase": "init-from", "words": len(shared)})
