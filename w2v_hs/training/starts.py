"""The model that a fresh run begins with."""

import logging

import numpy as np

from w2v_hs.engine.huffman import huffman_tree
from w2v_hs.engine.table import Table
from w2v_hs.model.trained import Phrase, TrainedModel, vocabulary_arrays
from w2v_hs.model.tree import Tree
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import Vocabulary
from w2v_hs.settings import Settings
from w2v_hs.training.hot_rows import HOT_ROWS, count_workers
from w2v_hs.training.reading import Text

_log = logging.getLogger(__name__)
_BLOCK_NUMBERS = 1 << 20


def make_table(settings: Settings, n_words: int, threads: int, text: Text) -> Table:
    n_nodes = n_words - (settings.objective == "hs")
    return Table(n_words, n_nodes, settings.dim, count_workers(threads, len(text.spool)), HOT_ROWS)


def fresh_model(
    settings: Settings, vocabulary: Vocabulary, phrases: list[Phrase], table: Table
) -> TrainedModel:
    """Small random word vectors go into the table, whose node vectors stay zero."""
    arrays = vocabulary_arrays(vocabulary, phrases) | {"learnt": np.zeros(len(vocabulary), bool)}
    if settings.objective == "hs":
        tree = (
            Tree.balanced(table.n_words) if settings.tree == "balanced" else huffman_tree(vocabulary.counts)
        )
        arrays["tree"] = tree.children
    generator = np.random.default_rng(settings.seed)
    rows = max(1, _BLOCK_NUMBERS // settings.dim)
    for start in range(0, len(vocabulary), rows):
        block = table.word_vectors[start : start + rows]
        block[:] = random_start(generator, block.shape)
    return TrainedModel(arrays, settings)


def random_start(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return (generator.random(shape, np.float32) - 0.5) * (2 / shape[1])


def start_from(vectors: Vectors, model: TrainedModel, table: Table) -> int:
    """Copy in the vectors of the words that both have, and return how many. An exact spelling wins."""
    folded = {model.spelling.fold(word): row for row, word in reversed(list(enumerate(vectors.words)))}
    rows = np.array(
        [vectors.index.numbers.get(word, folded.get(word, -1)) for word in model.vocabulary.words]
    )
    shared = np.flatnonzero(rows >= 0)
    table.word_vectors[shared] = vectors.matrix[rows[shared]]
    model.learnt[shared] = True
    _log.info("The starting vectors cover %s of the %s words.", f"{len(shared):,}", f"{len(rows):,}")
    return len(shared)
