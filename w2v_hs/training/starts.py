"""The model that a run begins with: a fresh one, or an old one with new words."""

import logging

import numpy as np

from w2v_hs.engine.huffman import huffman_tree
from w2v_hs.engine.table import Table
from w2v_hs.model.trained import Phrase, TrainedModel, vocabulary_arrays
from w2v_hs.model.tree import Tree
from w2v_hs.model.vectors import Vectors
from w2v_hs.model.vocabulary import Vocabulary, rank
from w2v_hs.settings import Settings
from w2v_hs.training.grafting import graft, similar_old_words
from w2v_hs.training.hot_rows import HOT_ROWS, count_workers
from w2v_hs.training.peers import Peers
from w2v_hs.training.reading import Reading, Text

_log = logging.getLogger(__name__)
_BLOCK_NUMBERS = 1 << 20
_ADVISE_AT_DRIFT = 0.10
_NEIGHBOURS_IN_START = 4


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
        block[:] = _random_start(generator, block.shape)
    return TrainedModel(arrays, settings)


def _random_start(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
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


def grown_model(
    old: TrainedModel, reading: Reading, min_count: int, threads: int, peers: Peers
) -> tuple[TrainedModel, Table, Text]:
    """The old model with the corpus's counts added and its new words grafted in, in order of count."""
    frequent = reading.census.frequent(min_count).words
    n_old = len(old.vocabulary)
    words = old.vocabulary.words + [word for word in frequent if word not in old.index.numbers]
    text = reading.text(words, peers)
    counts = text.counts + np.pad(old.vocabulary.counts, (0, len(words) - n_old))
    table = make_table(old.settings, len(words), threads, text)
    order = rank(words, counts)
    numbers, tree = np.argsort(order), old.tree
    table.word_vectors[numbers[:n_old]] = old.word_vectors
    table.node_vectors[numbers[:n_old] if tree is None else slice(n_old - 1)] = old.node_vectors
    if len(words) > n_old:
        candidates = peers.from_leader(similar_old_words(old, counts, text, peers))
        start = _random_start(np.random.default_rng(old.settings.seed), (len(candidates), old.settings.dim))
        for column in candidates.T[:_NEIGHBOURS_IN_START]:
            start += old.word_vectors[column] / _NEIGHBOURS_IN_START
        table.word_vectors[numbers[n_old:]] = start
        tree = tree and graft(tree, counts, candidates)
    vocabulary = Vocabulary([words[word] for word in order.tolist()], counts[order])
    arrays = vocabulary_arrays(vocabulary, old.phrases) | {
        "learnt": np.pad(old.learnt, (0, len(words) - n_old))[order]
    }
    event = {"phase": "update", "words_added": len(words) - n_old}
    if tree is not None:
        arrays["tree"] = tree.renumbered(numbers).children
        event["drift"] = _drift(tree, counts, old.settings)
    return (
        TrainedModel(arrays, old.settings, [*old.history, event]),
        table,
        reading.text(vocabulary.words, peers),
    )


def _drift(tree: Tree, counts: np.ndarray, settings: Settings) -> float:
    """By what fraction the mean path is longer than in a fresh Huffman code."""
    drift = tree.mean_length(counts) / huffman_tree(counts).mean_length(counts) - 1
    if drift > _ADVISE_AT_DRIFT and settings.tree != "balanced":
        _log.warning(
            "The tree's paths are %.0f%% longer than a fresh tree's. Consider training afresh.", 100 * drift
        )
    return drift
