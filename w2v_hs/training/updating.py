"""The model that an update begins with: the old one, with new words and a memory of its vectors."""

import logging

import numpy as np

from w2v_hs.corpus.encoded import EncodedCorpus
from w2v_hs.corpus.tokens import Rules
from w2v_hs.matrices import unit
from w2v_hs.model.trained import Event, TrainedModel, vocabulary_arrays
from w2v_hs.model.vectors import Vectors, WordIndex
from w2v_hs.model.vocabulary import Vocabulary, rank, subsampled
from w2v_hs.similarity.nearest import nearest
from w2v_hs.training.contexts import context_sums
from w2v_hs.training.job import Job
from w2v_hs.training.parallel.team import Team
from w2v_hs.training.starts import allocate, random_start
from w2v_hs.training.trainer import Start
from w2v_hs.trees.grafting import graft
from w2v_hs.trees.huffman import huffman_tree
from w2v_hs.trees.tree import Tree

_log = logging.getLogger(__name__)
_ADVISE_AT_DRIFT = 0.10
_CANDIDATES = 16
_NEIGHBOURS_IN_START = 4
_MAX_COMPARISONS = 1e10  # past this, new words are compared with an even sample of the old
_BLEND_POWER = 0.7  # below 1, because training starts from the old vector and so keeps some of it anyway
_LEAST_BLEND = 0.1  # so that an old model still follows change


def updated_start(job: Job, old: TrainedModel, min_count: int) -> Start:
    """The old model with the corpus's counts added and its new words grafted in, in order of count."""
    counted = job.read(Rules.of(old.settings, old.phrases))
    job.report(counted.census.lines, f"{counted.census.tokens:,} tokens")
    added = [word for word in counted.census.frequent(min_count).words if word not in old.index.numbers]
    words, n_old = old.vocabulary.words + added, len(old.vocabulary)
    corpus = counted.encode(words)
    counts = corpus.counts + np.pad(old.vocabulary.counts, (0, len(added)))
    order = rank(words, counts)
    numbers, tree = np.argsort(order), old.tree
    parameters = allocate(old.settings, job, corpus)
    parameters.word_vectors[numbers[:n_old]] = old.word_vectors
    parameters.node_vectors[numbers[:n_old] if tree is None else slice(n_old - 1)] = old.node_vectors
    if added:
        candidates = job.team.from_leader(_similar_old_words(old, counts, corpus, job.team))
        parameters.word_vectors[numbers[n_old:]] = _start_among(candidates, old)
        tree = tree and graft(tree, subsampled(counts, old.settings.sample), candidates)

    vocabulary = Vocabulary([words[word] for word in order.tolist()], counts[order])
    arrays = vocabulary_arrays(vocabulary, old.phrases)
    arrays["learnt"] = np.pad(old.learnt, (0, len(added)))[order]
    event: Event = {"phase": "update", "words_added": len(added)}
    if tree is not None:
        tree = tree.renumbered(numbers)
        arrays["tree"] = tree.children
        event["drift"] = _drift(
            tree, subsampled(vocabulary.counts, old.settings.sample), advise=old.settings.tree != "balanced"
        )
    corpus = counted.encode(vocabulary.words)
    arrays["news"] = _blend_weights(
        vocabulary.counts, corpus.counts, arrays["learnt"], tree, len(old.node_vectors)
    )
    if old.before_spelling != "word_vectors":
        arrays["blended_vectors"] = parameters.word_vectors.copy()
        arrays["blended_vectors"][numbers[:n_old]] = old.arrays[old.before_spelling]
    arrays["anchors"] = parameters.vectors.copy()
    return Start(TrainedModel(arrays, old.settings, [*old.history, event]), parameters, corpus)


def _similar_old_words(
    old: TrainedModel, counts: np.ndarray, corpus: EncodedCorpus, team: Team
) -> np.ndarray:
    """For each new word, the old ones most like its contexts, best first. Old words lead `counts`."""
    known = np.flatnonzero(old.learnt)
    centre = np.average(old.word_vectors[known], axis=0, weights=(old.vocabulary.counts * old.keep)[known])
    directions = unit(old.word_vectors - centre.astype(np.float32)) * old.learnt[:, None]
    sums = context_sums(directions, old.settings, counts, corpus, team, first=len(directions))
    unplaced = ~sums.any(axis=1)  # seen only among other new words: spread these out
    sums[unplaced] = np.random.default_rng(old.settings.seed).normal(size=sums[unplaced].shape)
    known = known[:: int(len(known) * len(sums) / _MAX_COMPARISONS) + 1]
    found = nearest(Vectors(WordIndex([]), directions), unit(sums), min(_CANDIDATES, len(known)), known)
    return np.array([rows for rows, _ in found])


def _blend_weights(
    counts: np.ndarray, new_counts: np.ndarray, learnt: np.ndarray, tree: Tree | None, old_nodes: int
) -> np.ndarray:
    """For each word and then each node, how far to trust the new text, by its share of the examples."""
    nodes = words = np.where(learnt, new_counts / counts, 1)
    if tree is not None:
        nodes = tree.sum_up(new_counts) / tree.sum_up(counts)
        nodes[old_nodes:] = 1
    return np.maximum(np.append(words, nodes) ** _BLEND_POWER, _LEAST_BLEND).astype(np.float32)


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
