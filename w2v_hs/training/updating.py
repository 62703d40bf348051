"""The model that an update begins with: the old one, with new words and a memory of its vectors."""

import logging

import numpy as np

from w2v_hs.engine.huffman import huffman_tree
from w2v_hs.engine.table import Table
from w2v_hs.model.trained import Event, TrainedModel, vocabulary_arrays
from w2v_hs.model.tree import Tree
from w2v_hs.model.vocabulary import Vocabulary, rank
from w2v_hs.training.grafting import graft, similar_old_words
from w2v_hs.training.peers import Peers
from w2v_hs.training.reading import Reading, Text
from w2v_hs.training.starts import make_table, random_start

_log = logging.getLogger(__name__)
_ADVISE_AT_DRIFT = 0.10
_NEIGHBOURS_IN_START = 4
_NEWS_POWER = 0.7  # below 1, because training starts from the old vector and so keeps some of it anyway
_LEAST_NEWS = 0.1  # so that an old model still follows change


def grown_model(
    old: TrainedModel, reading: Reading, min_count: int, threads: int, peers: Peers
) -> tuple[TrainedModel, Table, Text]:
    """The old model with the corpus's counts added and its new words grafted in, in order of count."""
    added = [word for word in reading.census.frequent(min_count).words if word not in old.index.numbers]
    words, n_old = old.vocabulary.words + added, len(old.vocabulary)
    text = reading.text(words, peers)
    counts = text.counts + np.pad(old.vocabulary.counts, (0, len(added)))
    order = rank(words, counts)
    numbers, tree = np.argsort(order), old.tree
    table = make_table(old.settings, len(words), threads, text)
    table.word_vectors[numbers[:n_old]] = old.word_vectors
    table.node_vectors[numbers[:n_old] if tree is None else slice(n_old - 1)] = old.node_vectors
    if added:
        candidates = peers.from_leader(similar_old_words(old, counts, text, peers))
        table.word_vectors[numbers[n_old:]] = _start_among(candidates, old)
        tree = tree and graft(tree, counts, candidates)

    vocabulary = Vocabulary([words[word] for word in order.tolist()], counts[order])
    arrays = vocabulary_arrays(vocabulary, old.phrases)
    arrays["learnt"] = np.pad(old.learnt, (0, len(added)))[order]
    event: Event = {"phase": "update", "words_added": len(added)}
    if tree is not None:
        tree = tree.renumbered(numbers)
        arrays["tree"] = tree.children
        event["drift"] = _drift(tree, vocabulary.counts, advise=old.settings.tree != "balanced")
    text = reading.text(vocabulary.words, peers)
    arrays["news"] = _news(vocabulary.counts, text.counts, arrays["learnt"], tree, len(old.node_vectors))
    arrays["anchors"] = table.vectors.copy()
    return TrainedModel(arrays, old.settings, [*old.history, event]), table, text


def settle(table: Table, anchors: np.ndarray, news: np.ndarray) -> None:
    """End an update by moving each row only part of the way from its anchor to where training took it.

    Training on the new text alone forgets the old. But it gives a second estimate of each vector in the
    same space, and the two together come close to training on all the text.
    """
    table.vectors -= anchors
    table.vectors *= news[:, None]
    table.vectors += anchors


def _news(
    counts: np.ndarray, new_counts: np.ndarray, learnt: np.ndarray, tree: Tree | None, old_nodes: int
) -> np.ndarray:
    """For each word and then each node, how far to trust the new text, by its share of the examples."""
    nodes = words = np.where(learnt, new_counts / counts, 1)
    if tree is not None:
        nodes = tree.sum_up(new_counts) / tree.sum_up(counts)
        nodes[old_nodes:] = 1
    return np.maximum(np.append(words, nodes) ** _NEWS_POWER, _LEAST_NEWS).astype(np.float32)


def _start_among(candidates: np.ndarray, old: TrainedModel) -> np.ndarray:
    """New words start at the mean of their most similar old ones, and a little apart."""
    start = random_start(np.random.default_rng(old.settings.seed), (len(candidates), old.settings.dim))
    for column in candidates.T[:_NEIGHBOURS_IN_START]:
        start += old.word_vectors[column] / _NEIGHBOURS_IN_START
    return start


def _drift(tree: Tree, counts: np.ndarray, advise: bool) -> float:
    """By what fraction the mean path is longer than in a fresh Huffman code."""
    drift = tree.mean_length(counts) / huffman_tree(counts).mean_length(counts) - 1
    if advise and drift > _ADVISE_AT_DRIFT:
        _log.warning("Paths are %.0f%% longer than in a fresh tree. Consider training afresh.", 100 * drift)
    return drift
